# The same characters give the same filter, whatever the encoding of the database.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Test::More;

my $node = start_node('encodings');

create_database($node, 'latin1', 'ENCODING LATIN1');
create_database($node, 'win1252', 'ENCODING WIN1252');

my $setup = <<'END';
CREATE TYPE label AS ENUM ('a', U&'\00E9');
CREATE TABLE keys AS SELECT unnest(ARRAY['', 'a', U&'\00E9', repeat(U&'Stra\00DFe ', 500)]) AS key;
END
my %filters = (
	'an aggregate' => 'SELECT bf_agg(key, 100, 1e-6) FROM keys',
	'an aggregate without a capacity' => 'SELECT bf_agg(key) FROM keys',
	'an array' => 'SELECT bf_add_all(bf_create_scalable(1), array_agg(key)) FROM keys',
	'a counting filter' => 'SELECT bf_add_agg(bf_create_counting(10), key) FROM keys',
	'a classic filter' => 'SELECT bf_add_agg(bf_create_classic(1000, 3), key) FROM keys',
	'a literal' => q{SELECT bf_create(10) || U&'\00E9'},
	'char, name and enum' => q{SELECT bf_create(10) || U&'\00E0'::char(3) || U&'\00E8'::name}
	  . q{ || U&'\00E9'::label},
	'a named filter' => q{SELECT count(bf.add('seen', key)) FROM keys; SELECT bf.get('seen')});

sql($node, $setup, $_) for qw(postgres latin1 win1252);

for my $name (sort keys %filters)
{
	my $in_utf8 = sql($node, $filters{$name});

	is(sql($node, $filters{$name}, $_), $in_utf8, "$name in $_") for qw(latin1 win1252);
}

my $filter = sql($node, $filters{'a literal'});

is(sql($node, "SELECT bf_contains_each('$filter', ARRAY[U&'\\00E9', 'e'])", 'latin1'),
	'{t,f}', 'a filter from UTF8 answers in LATIN1');

done_testing();
