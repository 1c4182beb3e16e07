# pg_dump and a restore keep every key and parameter, or leave a filter that raises errors.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main');
my $directory = PostgreSQL::Test::Utils::tempdir;
my $copies = 0;

sub run
{
	my @command = @_;

	local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);
	system_or_bail(@command);
	return;
}

sub dump_to_file
{
	my @options = @_;
	my $path = "$directory/dump" . ++$copies;

	run('pg_dump', '--no-sync', '--file', $path, @options, 'postgres');
	return $path;
}

# Gives the new database's name.
sub restore
{
	my ($path, @command) = @_;
	my $database = 'copy' . ++$copies;

	sql($node, "CREATE DATABASE $database");
	run(@command, $path, '--dbname', $database);
	return $database;
}

my @psql = qw(psql -Xq -v ON_ERROR_STOP=1 -f);
my %ways = (
	plain => [ [], \@psql ],
	inserts => [ ['--column-inserts'], \@psql ],
	custom => [ ['-Fc'], [qw(pg_restore --single-transaction)] ],
	parallel => [ [qw(-Fd -j2)], [qw(pg_restore --exit-on-error -j2)] ],
);

sub copy_database
{
	my ($way) = @_;
	my ($dump_options, $restore_command) = @{ $ways{$way} };

	return restore(dump_to_file(@$dump_options), @$restore_command);
}

sql(
	$node, q{
	CREATE ROLE reader;
	CREATE SCHEMA other;
	SELECT bf.reserve('grown', 1e-5, 100, expansion => 4);
	SELECT bf.reserve('fixed', 1e-4, 50000, nonscaling => true);
	SELECT bf.reserve('sparse', 1e-4, 1000000);
	SELECT bf.reserve('empty', 0.02, 77);
	SELECT bf.reserve('volatile', 1e-4, 100, unlogged => true);
	SELECT bf.add('other."Odd; ""name"""', 'é');
	GRANT SELECT ON grown TO reader;
} . join('', map { add_keys($_, 1, 20000) } qw(grown fixed volatile)) . add_keys('sparse', 1, 5));

my $state = q{
	SELECT name, relpersistence, relacl, bf.card(name), bf.info(name), md5(bf.get(name)::bytea)
	FROM (SELECT pg_class.oid::regclass::text AS name, relpersistence, relacl
	      FROM pg_class JOIN pg_am ON pg_am.oid = relam
	      WHERE amtype = 't' AND amname <> 'heap') AS filters
	ORDER BY name};
my $original = sql($node, $state);
is($original =~ tr/\n// + 1, 6, 'all filters are compared');

for my $way (sort keys %ways)
{
	my $copy = copy_database($way);

	is(sql($node, $state, $copy), $original, "$way: the same filters");
	sql($node, add_keys('grown', 20001, 50000), $copy);
	holds_keys($node, 'grown', 50000, "$way: a restored filter goes on growing", $copy);
}

# A restore that stops early.
sub is_unusable
{
	my ($database, $test_name) = @_;

	fails_like($node, "SELECT $_", qr/header|restore/, "$test_name: $_ is an error", $database)
	  for "bf.exists('fixed', 1)", "bf.add('fixed', 1)";
	return;
}

is_unusable(restore(dump_to_file('--schema-only'), @psql), 'schema only');

my ($before, $rows, $after) =
  slurp_file(dump_to_file()) =~ /\A(.*^COPY public\.fixed [^\n]*\n)(.*?)(^\\\.\n.*)/ms;
my @rows = split /^/, $rows;
cmp_ok(@rows, '>', 10, 'the filter is dumped as many rows');

sub restore_rows
{
	my @kept = @_;
	my $path = "$directory/dump" . ++$copies;

	append_to_file($path, join '', $before, @kept, $after);
	return restore($path, qw(psql -Xq -f));
}

is_unusable(restore_rows(@rows[ 0 .. 4 ]), 'the first rows');
is_unusable(restore_rows(@rows[ 0 .. 4, 6 .. $#rows ]), 'a row left out');
is_unusable(restore_rows(@rows[ 0 .. 4, 4, 6 .. $#rows ]), 'a row in the place of another');
is_unusable(restore_rows(@rows[ 0 .. 4 ], "damaged\n", @rows[ 5 .. $#rows ]), 'a COPY that fails');

# Each dump meets adds and growth. The client prints the last key of each committed batch.
sql($node, 'DROP TABLE grown, fixed, sparse, empty, volatile');
for my $way (qw(plain custom parallel))
{
	sql($node, "SELECT bf.drop('busy'); SELECT bf.reserve('busy', 1e-6, 2000, expansion => 1)");

	my $batch = keys_in('%1$s * 200 - 199', '%1$s * 200');
	my $adder = Bloom::Client->start($node,
		Bloom::Client::repeat("SELECT %1\$s * 200 FROM bf.madd('busy', $batch), pg_sleep(0.002)", 1, 10000));

	$adder->wait_for_lines(25);

	my $committed = ($adder->lines)[-1];
	my $dump = dump_to_file(@{ $ways{$way}[0] });

	is($adder->stop, '', "$way: adds go on during the dump");
	holds_keys(
		$node, 'busy', $committed,
		"$way: the keys committed before it are restored",
		restore($dump, @{ $ways{$way}[1] }));
}

done_testing();
