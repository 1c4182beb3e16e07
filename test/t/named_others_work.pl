# No state of a filter stops VACUUM, pg_dump or the list of filters.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

require_prlimit();

my $node = start_node('main', 'statement_timeout = 120s');
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';

# Without this, the kernel's signal would end a backend that meets its limit on the size of files.
{
	local $SIG{XFSZ} = 'IGNORE';
	$node->restart;
}

# At these rates an older layer often takes a pending key for one of its own, just as the newest fills.
my $rounds = '';
for my $rate (0.05, 0.2, 0.5, 0.9)
{
	$rounds .= "SELECT FROM bf.create('expiring', 12, $rate, transactional => true, ttl => '7 days');";
	for my $seed (1 .. 500)
	{
		my $keys = keys_in($seed * 1000, $seed * 1000 + 39);

		$rounds .= "SELECT FROM bf.clear('expiring'), bf.madd('expiring', $keys); VACUUM expiring;"
		  . " SELECT $seed WHERE false = ANY (bf.mexists('expiring', $keys));";
	}
	$rounds .= 'DROP TABLE expiring;';
}
finds_nothing($node, $rounds, 'folding ends and loses no key, for 2,000 sets of keys');

# The second layer of this filter takes 60 MB.
sql(
	$node, q{
	SELECT bf.create('cramped', 1000, 1e-9, transactional => true, expansion => 10000);
	CREATE TABLE later AS SELECT 1});
sql($node, add_keys('cramped', 1, 1500));

my $horizon = sql($node, 'SELECT pg_current_xact_id()::xid');
my $frozen = "SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class"
  . " WHERE relname IN ('cramped', 'later') AND age(relfrozenxid) < age('$horizon'::xid)";

for my $vacuum ('VACUUM FREEZE', 'VACUUM FULL cramped, later')
{
	my ($status, undef, $messages) = $node->psql('postgres', with_limit(fsize => 20 << 20) . $vacuum);

	is($status, 0, "$vacuum gets past a filter that has no disk to grow");
	like($messages, qr/could not finish vacuuming filter "cramped"/, 'and names it');
	is(sql($node, $frozen), 'cramped later', 'both tables are frozen');
	holds_keys($node, 'cramped', 1500, 'no key is lost');
}
sql($node, 'DROP TABLE cramped');

# A filter that is locked
sql(
	$node, q{
	SELECT bf.create(name, 100, transactional => true), bf.add(name, 1)
	FROM unnest('{bad_header,bad_pending,cleared,sound}'::text[]) name;
	CREATE TABLE listed (key int) PARTITION BY LIST (key);
	CREATE TABLE listed_1 PARTITION OF listed DEFAULT;
	CREATE INDEX whole ON ONLY listed USING bf_keys (key);
	CREATE INDEX part ON listed_1 USING bf_keys (key);
	ALTER INDEX whole ATTACH PARTITION part});

my $answering = "SELECT count(*), string_agg(name, ' ' ORDER BY name) FILTER (WHERE kind IS NOT NULL) FROM bf.filters";
my $holder = $node->background_psql('postgres');

$holder->query_safe("BEGIN; SELECT bf.clear('cleared'); LOCK listed_1");
is(sql($node, "SET lock_timeout = '10s'; $answering"), '6|bad_header bad_pending sound', 'the list waits for no lock');
$holder->query_safe('COMMIT');
$holder->quit;

# A table of another shape can get the method while it is empty.
SKIP:
{
	skip 'SET ACCESS METHOD needs PostgreSQL 15', 1 if $node->pg_version < 15;
	sql($node, 'CREATE TABLE misshapen (a int); ALTER TABLE misshapen SET ACCESS METHOD bloomfilter; VACUUM FULL misshapen');
	command_ok([ 'pg_dump', '--no-sync', '-f', $dump, $node->connstr('postgres') ], 'pg_dump gets past it');
	sql($node, 'DROP TABLE misshapen');
}

# Pages whose checksum is wrong
my %pages = map { split /\|/ } split /\n/,
  sql($node, "VALUES (pg_relation_filepath('bad_header'), 0), (pg_relation_filepath('bad_pending'), 2)");

$node->stop;
for my $path (keys %pages)
{
	open my $file, '+<:raw', $node->data_dir . "/$path" or die "$path: $!";
	seek $file, $pages{$path} * 8192 + 4000, 0;
	print $file 'damage';
	close $file or die "$path: $!";
}
$node->start;
is(sql($node, $answering), '6|cleared part sound whole', 'the list gets past damaged filters');

my ($status, undef, $messages) = $node->psql('postgres', 'VACUUM');

is($status, 0, 'and so does VACUUM');
like($messages, qr/vacuuming filter "$_"/, "which names $_") for qw(bad_header bad_pending);

done_testing();
