# The files of a release agree on its version, and every older version updates to the same objects.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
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

my $objects = <<'END';
SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name),
	(SELECT pg_get_functiondef(oid) FROM pg_proc
	 WHERE tableoid = classid AND oid = objid AND prokind <> 'a')
FROM pg_depend
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'bloomfilter')
ORDER BY 1
END
my $fresh = sql($node, $objects);
my $installable = "SELECT version FROM pg_available_extension_versions WHERE name = 'bloomfilter'";

for my $start (split /\n/, sql($node, $installable))
{
	sql($node, 'DROP EXTENSION bloomfilter');
	sql($node, "CREATE EXTENSION bloomfilter VERSION '$start'; ALTER EXTENSION bloomfilter UPDATE");
	is(sql($node, $objects), $fresh, "dropped, created as $start and updated");
}

done_testing();
