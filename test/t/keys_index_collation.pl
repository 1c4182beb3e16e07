# Strings that a collation calls equal must not be silently different keys of a bf_keys index.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Test::More;

my $node = start_node('main');

plan skip_all => 'needs ICU' if !sql($node, "SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'");

sql($node, q{
	CREATE COLLATION any_case (provider = icu, locale = '@colStrength=secondary', deterministic = false);
	CREATE TABLE names (name text COLLATE any_case);
	CREATE TABLE divided (id int, name text COLLATE any_case) PARTITION BY LIST (id)});

fails_like($node, "CREATE INDEX ON $_ USING bf_keys (name)", qr/nondeterministic collation "any_case"/,
	"such a column of table \"$_\" is refused, though it has no rows")
  for qw(names divided);
is( sql($node, q{
		CREATE INDEX f ON names USING bf_keys (lower(name) COLLATE "C");
		INSERT INTO names VALUES ('Ann');
		SELECT bf.exists('f', 'ann')}),
	't', 'the form that the hint gives works');

done_testing();
