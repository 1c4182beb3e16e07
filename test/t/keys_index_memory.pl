# The keys that wait for their bf_keys indexes take no more memory than the manual says.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'needs /proc' unless -r "/proc/$$/status";

my $node = start_node('main');

sql($node, q{
	CREATE TABLE t (key int);
	CREATE INDEX f ON t USING bf_keys (key)});

# The peak of the backend's address space grows by this many kB during the statement.
sub growth
{
	my ($statement) = @_;
	my $session = $node->background_psql('postgres');
	my $backend = $session->query_safe('INSERT INTO t VALUES (1); DO $$ BEGIN END $$; SELECT pg_backend_pid()');
	my ($before) = slurp_file("/proc/$backend/status") =~ /VmSize:\s*(\d+)/;

	$session->query_safe($statement);

	my ($peak) = slurp_file("/proc/$backend/status") =~ /VmPeak:\s*(\d+)/;

	$session->quit;
	return $peak - $before;
}

cmp_ok(growth('INSERT INTO t SELECT generate_series(1, 800000)'), '<=', 4096, 'one large statement');
cmp_ok(growth('DO $$ BEGIN FOR i IN 1..5000 LOOP INSERT INTO t SELECT generate_series(1, 17); END LOOP; END $$'),
	'<=', 4096, 'many small ones');
holds_keys($node, 'f', 800000, 'every key has arrived');

done_testing();
