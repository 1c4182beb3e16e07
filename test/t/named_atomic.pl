# Every change of a named filter is all or nothing, however its transaction ends, and whoever looks.
#
# Most steps go on with the filters of the step before, so they meet whatever that has left behind.
use strict;
use warnings FATAL => 'all';

use Bloom::Changes;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', wal_level('replica'), 'max_prepared_transactions = 1', 'lock_timeout = 60s');

define_cases($node);
sql($node, 'SELECT make_filters()');

my $standby = start_standby('standby', $node);
my ($not_done, $not_undone) = map { differing_from($_) } qw(done undone);

sub both_are
{
	my ($state, $when, $condition) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	all_are($state, $node, "$when: all is $state", $condition);
	$node->wait_for_catchup($standby);
	return all_are($state, $standby, "$when: all is $state on the standby", $condition);
}

finds_nothing($node, "BEGIN; $change_all $not_done ROLLBACK; $not_undone", 'a transaction sees its changes, and ROLLBACK undoes them');
finds_nothing($node, "BEGIN; SAVEPOINT s; $change_all ROLLBACK TO s; $not_undone COMMIT", 'so does rolling back to a savepoint');

# bf.clear locks its filter, as TRUNCATE does. No other change holds up a reader or VACUUM.
my $unlocked = "call <> 'clear'";
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';
my $open = $node->background_psql('postgres');

$open->query_safe("BEGIN; $change_all");
sql($node, 'SET client_min_messages = error; VACUUM (SKIP_LOCKED, FREEZE); CHECKPOINT');
both_are('undone', 'until the commit', $unlocked);
is($open->query_safe($not_done), '', 'VACUUM leaves the uncommitted changes alone');
crash($node);
$open->quit;
both_are('undone', 'after a crash before the commit');

sql($node, "BEGIN; $change_all PREPARE TRANSACTION 'p'");
$node->restart;
sql($node, "ROLLBACK PREPARED 'p'; VACUUM");
both_are('undone', 'after ROLLBACK PREPARED and VACUUM');

# This time the standby compares each page that it has replayed with the primary's.
my $checked = "SET wal_consistency_checking = 'generic';";

sql($node, "SELECT make_filters(); $checked BEGIN; SAVEPOINT s; $change_all RELEASE s; PREPARE TRANSACTION 'p'");
crash($node);
both_are('undone', 'while it is prepared', $unlocked);

my $old = $node->background_psql('postgres');
my $snapshot = $old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()');

sql($node, "COMMIT PREPARED 'p'; $checked VACUUM");
both_are('done', 'after COMMIT PREPARED');

# A dump with an older snapshot has none of the changes, and the restored filters can take them again.
system_or_bail('pg_dump', '--no-sync', "--snapshot=$snapshot", '-f', $dump, $node->connstr('postgres'));
$old->quit;

my $copy = start_node('copy');

sql($copy, "\\i $dump");
all_are('undone', $copy, 'a dump has only what its snapshot sees', $unlocked);
sql($copy, $change_all);
crash($copy);
all_are('done', $copy, 'with wal_level = minimal, committed changes survive a crash');

sql($node, "$checked VACUUM");
crash($node);
both_are('done', 'after VACUUM has dropped the old generations');
finds_nothing($node, <<'END', 'which gives their space back');
SELECT name, size_bytes, pg_relation_size(name) FROM cases, bf.info(name) WHERE pg_relation_size(name) > size_bytes + 8192
END
$standby->promote;
all_are('done', $standby, 'a promoted standby has the changes');

# These have no WAL to fall back on.
sql($copy, "DELETE FROM cases WHERE shape ~ 'empty' AND call <> 'load' OR call = 'flushes' OR shape = 'expiring'");
for my $sort ([ temporary => "SELECT FROM make_filters('pg_temp')" ],
	[ unlogged => q{UPDATE cases SET creation = replace(creation, ')', ', unlogged => true)'); SELECT FROM make_filters()} ])
{
	finds_nothing($copy, "$sort->[1]; BEGIN; $change_all ROLLBACK; $not_undone $change_all $not_done VACUUM; $not_done",
		"$sort->[0] filters follow transactions too");
}

# An unlogged filter restarts from a copy of its parameters, which must be those that were committed.
sql($copy, <<'END');
BEGIN;
SELECT bf.alter(name, NOT transactional), bf.reload(name, 'SELECT 1', 77) FROM bf.filters WHERE unlogged;
ROLLBACK;
END
crash($copy);
finds_nothing($copy, <<'END', 'after a crash, bf.reload brings an unlogged filter back as it was');
SELECT FROM cases, bf.reload(name, 'SELECT generate_series(1, 9)');
SELECT name, state, done FROM cases, state(name) WHERE state <> regexp_replace(done, '\{.*\}', '{[1,10)}');
END

done_testing();
