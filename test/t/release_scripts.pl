# The files of a release agree on its version, and every older version updates to the same objects.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Digest::SHA qw(sha256_hex);
use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('release');
my $version = sql($node, "SELECT extversion FROM pg_extension WHERE extname = 'bloomfilter'");
my $meta = decode_json(slurp_file('META.json'));

is($meta->{version}, $version, 'META.json: the distribution');
is($meta->{provides}{bloomfilter}{version}, $version, 'META.json: the extension');
is((slurp_file('debian/changelog') =~ /\((.*?)\)/)[0], $version, 'debian/changelog');
is((slurp_file('CHANGELOG.md') =~ /^## (\S+)/m)[0], $version, 'CHANGELOG.md');

# Databases were made by these scripts, so a change to one would reach only new installations.
my %frozen = (
	'1.0.0' => '816f1bd4c2c6a0c62398ed1695cda74b13f06456aa90cff2ae9858fe55b6bdf7',
	'1.0.0--1.1.0' => '048a697eb286a4131578ba8d5a3820ba8f0114bd471fd7b159a875be4dcdfb2e',
	'1.1.0--2.0.0' => '8ad73c833dc8ca8834bd5c1b2007a0f86cd880bccf6aa1ce6363ae61e0248682');
my @releases = map { s/.*--//r } sort keys %frozen;

is(sha256_hex(slurp_file("sql/extension/bloomfilter--$_.sql")), $frozen{$_}, "the script $_ is frozen")
  for sort keys %frozen;

my $describe = slurp_file('test/fixtures/describe_extension.sql');

sub objects_after
{
	my ($change) = @_;

	return [ split /\n/, sql($node, "BEGIN; $change; $describe ROLLBACK") ];
}

for my $schema (qw(public elsewhere))
{
	my $create = 'DROP EXTENSION bloomfilter; CREATE SCHEMA elsewhere;'
	  . " CREATE EXTENSION bloomfilter SCHEMA $schema";
	my $fresh = objects_after($create);

	for my $start (@releases)
	{
		my $updated = objects_after("$create VERSION '$start'; ALTER EXTENSION bloomfilter UPDATE");
		my %difference;

		$difference{$_}++ for @$updated;
		$difference{$_}-- for @$fresh;
		is( join("\n",
				map { ($difference{$_} > 0 ? 'updated: ' : 'fresh: ') . $_ }
				grep { $difference{$_} } sort keys %difference),
			'',
			"in schema $schema, an update from $start gives the objects of a fresh install");
	}
}

# The extension is trusted, so its scripts run as a superuser in a schema that an ordinary role may
# have filled. They must neither call nor refer to that role's objects.
my $decoys = join '', map {
	"CREATE FUNCTION $_->[0]($_->[1]) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RAISE ''decoy''; END';"
} (
	[ has_table_privilege => 'text, text, text' ],
	[ pg_has_role => 'text, text' ],
	[ bf_contains_any => 'text, text[]' ],
	[ bf_static_agg_final => 'text' ],
	[ compare => 'name, name' ],
	[ divide => 'float8, bigint' ]);

$decoys .= q{
	CREATE OPERATOR = (LEFTARG = name, RIGHTARG = name, FUNCTION = compare);
	CREATE OPERATOR / (LEFTARG = float8, RIGHTARG = bigint, FUNCTION = divide);
	CREATE DOMAIN regtype AS int;
	CREATE TABLE pg_index ();};
for my $install ('', " VERSION '1.0.0'; ALTER EXTENSION bloomfilter UPDATE")
{
	finds_nothing(
		$node, qq{
		BEGIN;
		DROP EXTENSION bloomfilter;
		CREATE ROLE installer;
		GRANT CREATE ON DATABASE postgres TO installer;
		SET ROLE installer;
		CREATE SCHEMA installer;
		$decoys
		CREATE EXTENSION bloomfilter SCHEMA installer $install;
		SELECT pg_describe_object(uses.classid, uses.objid, 0)
		FROM pg_depend uses JOIN pg_shdepend owner
		  ON (owner.classid, owner.objid) = (uses.refclassid, uses.refobjid)
		WHERE owner.refobjid = 'installer'::regrole AND uses.deptype = 'n'
		  AND uses.refclassid <> 'pg_namespace'::regclass AND uses.classid <> 'pg_operator'::regclass;
		SELECT oid::regprocedure FROM pg_proc WHERE prosecdef AND probin LIKE '%bloomfilter';
		ROLLBACK},
		'an ordinary role can ' . ($install ? 'update' : 'install') . ' it among its own objects');
}

# The comparison is only worth what it notices.
my $unchanged = join "\n", @{ objects_after('') };

for my $change (
	'ALTER FUNCTION bf_hash COST 11',
	'ALTER FUNCTION bf_hash PARALLEL RESTRICTED',
	'ALTER FUNCTION bf_contained SUPPORT bf_in_place_support',
	'REVOKE EXECUTE ON FUNCTION bf_hash FROM PUBLIC',
	"COMMENT ON FUNCTION bf_hash IS 'other'",
	"UPDATE pg_aggregate SET aggtransspace = 1 WHERE aggfnoid = 'bf_union_agg'::regproc",
	'ALTER OPERATOR = (bloomfilter, bloomfilter) SET (RESTRICT = neqsel)',
	'ALTER TYPE bloomfilter SET (STORAGE = extended)',
	'ALTER TYPE bf_filter_info RENAME ATTRIBUTE fill TO other',
	"UPDATE pg_cast SET castcontext = 'i' WHERE casttarget = 'bloomfilter'::regtype",
	'ALTER OPERATOR FAMILY bloomfilter_ops USING btree'
	. ' ADD FUNCTION 4 (bloomfilter, bloomfilter) btequalimage(oid)',
	'ALTER VIEW bf.filters SET (security_barrier)',
	'GRANT UPDATE (name) ON bf.filters TO PUBLIC',
	'GRANT DELETE ON bf.filters TO PUBLIC',
	'GRANT CREATE ON SCHEMA bf TO PUBLIC',
	'CREATE RULE other AS ON DELETE TO bf.filters DO INSTEAD NOTHING',
	'CREATE TRIGGER other INSTEAD OF DELETE ON bf.filters'
	. ' FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()',
	'ALTER EXTENSION bloomfilter DROP FUNCTION bf_hash')
{
	ok(join("\n", @{ objects_after($change) }) ne $unchanged, "it notices: $change");
}

done_testing();
