# A change of a named filter that is cancelled, killed or out of disk at any point changes nothing.
use strict;
use warnings FATAL => 'all';

use Bloom::Changes;
use Bloom::Client;
use Bloom::Test;
use Test::More;

# With so few buffers, a change's pages and WAL reach the disk long before it ends.
my $node = start_node('main', wal_level('replica'), 'shared_buffers = 1MB', 'wal_buffers = 32kB');

# An add to a plain filter is not meant to be undone.
define_cases($node, "transactional AND call <> 'flushes' OR NOT transactional AND call ~ 'load|alter' AND shape = 'growing'");
sql($node, <<'END');
SELECT make_filters();
CREATE FUNCTION change_late(filter text, microseconds int) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
    WHILE clock_timestamp() < statement_timestamp() + microseconds * interval '1 microsecond' LOOP END LOOP;
    PERFORM change(filter);
    RETURN true;
EXCEPTION WHEN query_canceled THEN
    RETURN false;
END $$;
END

my @filters = split /\n/, sql($node, 'SELECT name FROM cases');
my $session = $node->background_psql('postgres', on_error_stop => 0);
my ($cancels, $wrong) = (0, '');

# A timeout counts whole milliseconds, so the change starts late by the rest of the last one.
$session->set_query_timer_restart;
for my $filter (@filters)
{
	for (my ($allowed, $answer) = (150, ''); $answer ne 't'; $allowed = int $allowed * 1.4)
	{
		my ($timeout, $delay) = (int($allowed / 1000) + 1, 1000 - $allowed % 1000);

		$answer = $session->query("BEGIN; SET LOCAL statement_timeout = $timeout; SELECT change_late('$filter', $delay);"
			  . 'ROLLBACK; ROLLBACK');
		$cancels += $answer eq 'f';
		die "$filter: $1" if $session->{stderr} =~ /(ERROR: (?!.*(?:canceling statement|is aborted)).*)/;
		$session->{stderr} = '';
		$wrong .= $session->query_safe(differing_from('undone', "name = '$filter'")) if $answer eq 'f';
	}
}
$session->quit;
cmp_ok($cancels, '>', 0, 'changes were cancelled');
is($wrong, '', 'and each left its filter as it was');

# Each client changes its share of the filters again and again, so a crash meets some in the middle.
srand 1;
for my $round (1 .. 4)
{
	my @clients = map {
		my $share = $_;

		Bloom::Client->start($node,
			join '', map { "BEGIN; SELECT change('$filters[4 * int(rand(@filters / 4 - 1)) + $share]'); ROLLBACK;\n" } 1 .. 2000)
	} 0 .. 3;

	$_->wait_for_lines(1 + int rand 10) for @clients;
	crash($node);
	$_->finish for @clients;
	all_are('undone', $node, "crash $round undoes every change");
}
sql($node, $change_all);
all_are('done', $node, 'after all that, each change works');
sql($node, 'VACUUM');
all_are('done', $node, 'and VACUUM keeps it');

SKIP:
{
	skip 'needs prlimit, from util-linux', 3 if system('prlimit --version >/dev/null 2>&1') != 0;

	# A limit on the size of one backend's files stands in for a full disk. It must be above a WAL
	# segment's, so these filters are larger. Without its signal, the backend sees the failed write.
	# With enough buffers, it need not write any other filter's pages.
	$node->append_conf('postgresql.conf', 'shared_buffers = 128MB');
	{
		local $SIG{XFSZ} = 'IGNORE';
		$node->restart;
	}
	sql($node, <<'END');
DELETE FROM cases WHERE shape <> 'fixed' OR call ~ 'loads|clear|rows';
UPDATE cases SET creation = replace(creation, '3000', '200000'), statements = replace(statements, '3000', '200000'),
                 undone = replace(undone, '3000', '200000'), done = replace(done, '3000', '200000');
SELECT make_filters();
END
	my ($failures, $damage) = (0, '');

	for my $case (split /\n/, sql($node, 'SELECT name, pg_relation_size(name) FROM cases'))
	{
		my ($filter, $size) = split /\|/, $case;
		my $check = differing_from('undone', "name = '$filter'");

		for my $spare (0, 8192, 16384, $size / 2, $size - 8192, 3 * $size)
		{
			my (undef, $found, $errors) = $node->psql('postgres',
				with_limit(fsize => $size + $spare) . "SELECT FROM change('$filter');\n\\if :ERROR\n$check VACUUM $filter; $check\n\\endif",
				on_error_stop => 0);

			$damage .= join '', $found, grep { !/could not extend/ } $errors =~ /(?:ERROR|WARNING|FATAL|PANIC).*/g;
			last if $errors !~ /ERROR/;
			$failures++;
		}
	}
	is($damage, '', "$failures changes that run out of disk leave their filters as they were");
	cmp_ok($failures, '>=', 15, 'most ran out several times');
	all_are('done', $node, 'with space, each works');
}

done_testing();
