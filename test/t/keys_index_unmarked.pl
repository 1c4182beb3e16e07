# An index of release 1.1 has no mark of its key type. It answers, and still notices ALTER TYPE.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use File::Copy;
use Test::More;

my $node = start_node('main', 'client_min_messages = warning');
my @enums = qw(kept renamed written lost);
my @names = (@enums, 'swapped');

sql($node, "DROP EXTENSION bloomfilter; CREATE EXTENSION bloomfilter VERSION '1.1.0'");
sql($node, qq{
	CREATE TYPE ${_}_type AS ENUM ('a', 'b');
	CREATE TABLE ${_}_rows AS SELECT 'a'::${_}_type AS key;
	CREATE INDEX $_ ON ${_}_rows USING bf_keys (key)}) for @enums;
sql($node, q{
	CREATE DOMAIN letter AS lost_type;
	CREATE TYPE entry AS (id int, letter letter);
	CREATE INDEX nested ON lost_rows USING bf_keys (((1, key)::entry));
	CREATE TYPE swapped_type AS (a int, b int);
	CREATE TABLE swapped_rows AS SELECT (1, 2)::swapped_type AS key;
	CREATE INDEX swapped ON swapped_rows USING bf_keys (key);
	CREATE TYPE pair AS (a int, b int);
	CREATE TABLE plain AS SELECT 'a'::text AS key;
	CREATE INDEX of_text ON plain USING bf_keys (key);
	CREATE INDEX of_other_text ON plain USING bf_keys (upper(key));
	CREATE INDEX of_pair ON plain USING bf_keys (((1, 2)::pair))});

# An index on text has no mark either, and the same keys as one on an enum. The index "lost" gets
# another key, as if its label had been renamed before a pg_upgrade, which leaves no trace.
my %sources = (kept => 'of_text', renamed => 'of_text', written => 'of_text', lost => 'of_other_text');
my %paths = map { $_ => $node->data_dir . '/' . sql($node, "SELECT pg_relation_filepath('$_')") } %sources;

$node->stop;
copy($paths{ $sources{$_} }, $paths{$_}) or die "$_: $!" for keys %sources;
$node->start;

sub probe
{
	my ($name) = @_;

	return "SELECT bool_and(bf.exists('$name', key)) FROM ${name}_rows";
}

sql($node, "ALTER TYPE ${_}_type ADD VALUE 'c'") for qw(kept written);
is(sql($node, probe('kept')), 't', 'it answers, also with a new label');
sql($node, "ALTER TYPE renamed_type RENAME VALUE 'a' TO 'z'");
fails_like($node, probe('renamed'), qr/must be rebuilt/, 'a renamed label is noticed');
sql($node, "INSERT INTO written_rows VALUES ('c')");
is(sql($node, probe('written')), 't', 'it takes new rows');
sql($node, "ALTER TYPE written_type RENAME VALUE 'c' TO 'z'");
fails_like($node, probe('written'), qr/must be rebuilt/, 'whose labels then count');
sql($node, 'ALTER TYPE swapped_type DROP ATTRIBUTE b, ADD ATTRIBUTE b int');

my $files = "SELECT string_agg(relname || ':' || relfilenode, ' ') FROM pg_class WHERE oid > 16383 AND relkind = 'i'";
my %before = split /[ :]/, sql($node, $files);

sql($node, 'ALTER EXTENSION bloomfilter UPDATE');

my %after = split /[ :]/, sql($node, $files);

is(join(' ', sort grep { $after{$_} && $before{$_} != $after{$_} } keys %before),
	join(' ', sort @names, 'nested'), 'the update rebuilds only the indexes that could be stale');
is(sql($node, probe($_)), 't', "\"$_\" then finds every row") for @names;

done_testing();
