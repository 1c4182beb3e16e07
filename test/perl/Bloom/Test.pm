# What the TAP tests share. Filters in them hold ranges of integers unless a test says otherwise.
package Bloom::Test;

use strict;
use warnings FATAL => 'all';
use feature 'state';

use Cwd 'abs_path';
use Exporter 'import';
use File::Copy;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);

our @EXPORT = qw(start_node wal_level start_standby create_database crash sql fails_like wait_until
  finds_nothing put_files_in_place require_prlimit with_limit
  keys_in add_keys count_found holds_keys);

# One initdb serves all tests of a run, as a cold backup in a directory that outlives each.
sub template
{
	state $template = PostgreSQL::Test::Cluster->new('template');
	my $kept = abs_path($PostgreSQL::Test::Utils::tmp_check) . '/template';

	if (!-d $kept)
	{
		$template->init(extra => [qw(--no-locale --encoding=UTF8 --data-checksums --wal-segsize=1)]);
		$template->append_conf(
			'postgresql.conf', join "\n",
			'log_statement = none',
			'autovacuum = off',
			'jit = off',
			'max_connections = 30',
			'shared_buffers = 32MB');
		$template->start;
		sql($template, 'CREATE EXTENSION bloomfilter');
		$template->stop;
		# If a test that runs beside this one was first, its copy is as good.
		rename $template->data_dir, $kept;
	}
	mkdir $template->backup_dir;
	symlink $kept, $template->backup_dir . '/kept';
	return $template;
}

# Takes lines for postgresql.conf. Without them, wal_level is minimal.
sub start_node
{
	my ($name, @settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init_from_backup(template(), 'kept/.');
	$node->append_conf('postgresql.conf', join "\n", @settings);
	$node->start;
	return $node;
}

sub wal_level
{
	my ($level) = @_;

	return ("wal_level = $level", 'max_wal_senders = 5', 'wal_keep_size = 256MB');
}

sub start_standby
{
	my ($name, $primary, @settings) = @_;
	my $standby = PostgreSQL::Test::Cluster->new($name);

	$primary->backup($name);
	$standby->init_from_backup($primary, $name, has_streaming => 1);
	$standby->append_conf('postgresql.conf', join "\n", @settings);
	$standby->start;
	return $standby;
}

sub create_database
{
	my ($node, $name, $options) = @_;

	sql($node, "CREATE DATABASE $name TEMPLATE template0 " . ($options // ''));
	sql($node, 'CREATE EXTENSION bloomfilter', $name);
	return;
}

# Loses shared buffers and unwritten WAL, then recovers.
sub crash
{
	my ($node) = @_;

	$node->stop('immediate');
	$node->start;
	return;
}

sub sql
{
	my ($node, $statements, $database) = @_;

	return $node->safe_psql($database // 'postgres', $statements);
}

# The pattern sees the error's SQLSTATE, message, detail, hint and context.
sub fails_like
{
	my ($node, $statements, $pattern, $test_name, $database) = @_;
	my (undef, undef, $errors) = $node->psql($database // 'postgres',
		$statements, extra_params => [ '-v', 'VERBOSITY=verbose' ]);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like($errors, qr/ERROR:.*$pattern/s, $test_name);
}

# The query lists what is wrong.
sub finds_nothing
{
	my ($node, $query, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(sql($node, $query), '', $test_name);
}

# Like pg_upgrade, copies another cluster's files over this one's, and starts the WAL past their
# pages' positions. Takes pairs of a source and a path in the data directory.
sub put_files_in_place
{
	my ($node, %places) = @_;

	$node->stop;
	system_or_bail(qw(pg_checksums --disable --no-sync), $node->data_dir);
	system_or_bail(qw(pg_resetwal -l 000000010000000100000000), $node->data_dir);
	copy($_, $node->data_dir . "/$places{$_}") or die "$_: $!" for keys %places;
	$node->start;
	return;
}

sub require_prlimit
{
	plan skip_all => 'needs prlimit, from util-linux' if system('prlimit --version >/dev/null 2>&1') != 0;
	return;
}

# Lines for psql that put one of prlimit's limits on the backend of its session.
sub with_limit
{
	my ($resource, $bytes) = @_;

	return qq{
		SELECT pg_backend_pid() AS pid \\gset
		\\setenv BACKEND :pid
		\\! prlimit --pid \$BACKEND --$resource=$bytes
	};
}

sub wait_until
{
	my ($what, $condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	until ($condition->())
	{
		die "timed out waiting until $what" if time > $deadline;
		sleep 0.005;
	}
	return;
}

# SQL for an array of keys.
sub keys_in
{
	my ($first, $last) = @_;

	return "ARRAY(SELECT generate_series($first, $last))";
}

# SQL that adds keys, and gives how many were new.
sub add_keys
{
	my ($filter, $first, $last) = @_;
	my $keys = keys_in($first, $last);

	return "SELECT count(*) FROM unnest(bf.madd('$filter', $keys)) AS new WHERE new;";
}

# SQL that gives how many of the keys are found.
sub count_found
{
	my ($filter, $first, $last) = @_;
	my $keys = keys_in($first, $last);

	return "SELECT count(*) FROM unnest(bf.mexists('$filter', $keys)) AS found WHERE found;";
}

# Checks that keys 1 to $last are found, and that the filter does not just say yes to everything.
sub holds_keys
{
	my ($node, $filter, $last, $test_name, $database) = @_;
	my ($members, $others) = split /\n/,
	  sql($node, count_found($filter, 1, $last) . count_found($filter, -1000, -1), $database);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($members == $last && $others <= 30, $test_name)
	  || diag("found $members of $last members, and $others of 1000 other keys");
}

1;
