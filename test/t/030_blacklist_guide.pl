# Runs the blacklist guide's rebuild and swap, again and again, under readers that check each answer.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use DocExamples qw(examples_of);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my @examples = map { $_->{sql} } examples_of('docs/blacklist.md');
my @setup = grep { !/blacklist_next/ } @examples;
my @recipe = grep { /blacklist_next/ } @examples;
my $node = start_node('blacklist');

is(scalar @recipe, 2, 'the guide has a rebuild and a swap');
sql($node, $_) for @setup;
sql($node, 'CREATE SEQUENCE probes');

# A wrong answer divides by zero. The readers go on until the last list is in place.
my $script = $node->basedir . '/reader.sql';

append_to_file($script, <<'SQL');
\set i random(1, 10000)
SELECT 1 / bf.exists('blacklist', 'https://bad.example/' || :i)::int, nextval('probes'),
       1 / (NOT bf.exists('blacklist', 'https://good.example/'))::int;
SELECT ('end of the test: ' || found)::int FROM bf.exists('blacklist', 'last') found WHERE found;
SQL

my $errors = '';
my $readers = IPC::Run::start(
	[ qw(pgbench -n -M prepared -c 3 -T 600 -f), $script, $node->connstr('postgres') ],
	'>', \my $output, '2>', \$errors);

for my $round (1 .. 3)
{
	my $before = sql($node, "SELECT nextval('probes')");

	wait_until('the readers have probed',
		sub { $readers->pump_nb; sql($node, 'SELECT last_value FROM probes') > $before + 20 });
	sql($node, "INSERT INTO bad_urls VALUES ('round $round')");
	sql($node, $_) for @recipe;
	is(sql($node, "SELECT bf.exists('blacklist', 'round $round')"), 't', "list $round is in place");
}

sql($node, "SELECT bf.add('blacklist', 'last')");
$readers->finish;
is_deeply(
	[ $errors =~ /(?:ERROR|NOTICE): +(.*)/g ],
	[ ('invalid input syntax for type integer: "end of the test: true"') x 3 ],
	'every reader got right answers until the end');

my (undef, undef, $notices) = $node->psql('postgres', <<'SQL');
SELECT bf.load('slow', 'SELECT i FROM generate_series(1, 2000) i WHERE i > 1 OR pg_sleep(5) IS NOT NULL')
SQL
like($notices, qr{loading "slow": 1024 rows in \d+ s, \d+ rows/s, reading.* 2000 rows .* done}s,
	'a long load reports its progress');

done_testing();
