# Follows docs/days-and-files.md as an ordinary role, from a folder of files to the answers that it prints.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use DocExamples qw(examples_tested_in);
use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use Test::More;

my ($create, $add_file, @queries) = examples_tested_in('test/t/parquet_manual.pl');
my $page = slurp_file('docs/days-and-files.md');
my ($loop) = $page =~ /^```sh\n(.*?)^```/ms;
my $answers = join '', map { "$_\n" } $page =~ /^```text\n(.*?)^```/msg;
my $folder = PostgreSQL::Test::Utils::tempdir;
my $node = start_node('parquet_manual');

mkdir "$folder/orders";
copy($_, "$folder/orders") or die "$_: $!" for glob 'test/vectors/parquet_files/orders/*';
append_to_file("$folder/add_file.sql", $add_file);
sql($node, 'CREATE ROLE analyst LOGIN; CREATE SCHEMA AUTHORIZATION analyst');

local @ENV{qw(PGHOST PGPORT PGDATABASE PGUSER PSQLRC)} =
  ($node->host, $node->port, 'postgres', 'analyst', '/dev/null');

# Returns what a command printed, without the spaces that psql leaves at the ends of lines.
sub in_folder
{
	my ($command, $input) = @_;
	my $output;

	IPC::Run::run([ 'sh', '-c', $command ], \($input // ''), '>&', \$output, init => sub { chdir $folder });
	return $output =~ s/ +$//mgr;
}

is(in_folder('psql -q', $create) . in_folder($loop), '', 'the catalog loads');
is(in_folder('psql -q', join '', @queries), $answers, 'the queries give the answers that the page shows');

copy("$folder/orders/2024-01.parquet", "$folder/orders/with a space's.parquet");
is(in_folder($loop), '', 'the loop runs again, with an awkward file name');
is(sql($node, 'SELECT count(*), count(DISTINCT path) FROM analyst.catalog'),
	'8|4', 'and each row group is listed once');

copy('test/vectors/parquet_files/upper_case_id.parquet', "$folder/orders/upper.parquet");
copy('test/vectors/parquet_files/odd_no_row_groups.parquet', "$folder/orders/empty.parquet");
is(in_folder($loop), '', 'a file may spell the column in capitals, or have no rows');
is( sql(
		$node, q{
		SELECT count(*) FROM unnest('{100,200,300,400}'::int[]) first, generate_series(first, first + 9) id
		WHERE EXISTS (SELECT FROM analyst.catalog WHERE filter @> id
		              AND path = CASE first WHEN 400 THEN 'orders/upper.parquet'
		                                    ELSE format('orders/2024-0%s.parquet', first / 100) END)}),
	40,
	'and each id is found in its own file');

copy('test/vectors/parquet_files/nulls.parquet', "$folder/orders/other.parquet");
like(
	in_folder($loop),
	qr{^orders/other.parquet\n.*this file has no column id},
	'a file without the column stops the loop');

truncate "$folder/orders/2024-02.parquet", 500;
like(in_folder($loop), qr/invalid Parquet file: it is truncated/, 'a truncated file stops the loop');
is(sql($node, 'SELECT count(*) FROM analyst.catalog'), 9, 'and the catalog keeps its rows');
is(sql($node, 'SELECT count(*) FROM pg_largeobject_metadata'), 0, 'no large object is left');

done_testing();
