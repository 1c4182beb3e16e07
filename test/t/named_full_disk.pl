# A filter that does not fit on the disk fails cleanly, leaves no file and loses no key.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Test::More;

require_prlimit();

my $node = start_node('main');

# A limit on the size of one backend's files stands in for a full disk. It is above a WAL segment's.
my $limited = with_limit(fsize => 20 * 1024 * 1024);

# Without this, the kernel's signal would end the backend before it saw the failed write.
{
	local $SIG{XFSZ} = 'IGNORE';
	$node->restart;
}

sub files
{
	return sql(
		$node, q{
		CHECKPOINT;
		SELECT pg_ls_dir('base/' || oid) FROM pg_database WHERE datname = current_database()
		EXCEPT SELECT 'pg_internal.init' ORDER BY 1});
}

sql($node, "SELECT bf.create('growing', 1000, 1e-9, expansion => 10000, transactional => false);" . add_keys('growing', 1, 1000));

my $files = files();
for my $unlogged (qw(false true))
{
	fails_like(
		$node,
		"$limited SELECT bf.reserve('large', 1e-4, 20000000, unlogged => $unlogged)",
		qr/could not extend/,
		"a reserve runs out of space (unlogged: $unlogged)");
}
fails_like($node, "SELECT bf.reserve('huge', 1e-4, 1e13::bigint)",
	qr/(53100|54000)/, 'one of 26 TB is refused');
is(sql($node, "SELECT to_regclass('large'), to_regclass('huge')"), '|', 'no filter is left');
is(files(), $files, 'and no file');

fails_like($node, "$limited SELECT bf.add('growing', 1001)", qr/could not extend/, 'growth runs out of space');
holds_keys($node, 'growing', 1000, 'the keys are kept');
is(sql($node, add_keys('growing', 1, 2000)), 1000, 'with space again, it grows');
crash($node);
holds_keys($node, 'growing', 2000, 'and the half-made layer has done no harm');

done_testing();
