# A filter whose file is damaged raises errors, and can still be dropped.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Test::More;

my $node = start_node('main');

sub overwrite
{
	my ($path, $offset, $bytes) = @_;

	open my $file, '+<:raw', $path or die "$path: $!";
	seek $file, $offset, 0;
	print $file $bytes;
	close $file or die "$path: $!";
	return;
}

my %damage = (
	bad_magic => sub { overwrite($_[0], 32, 'XXXX') },
	bad_parameters => sub { overwrite($_[0], 120, "\xff" x 8) },
	zeroed_header => sub { overwrite($_[0], 0, "\0" x 8192) },
	emptied => sub { truncate $_[0], 0 or die $! },
	cut_short => sub { truncate $_[0], 3 * 8192 or die $! },
);
my @filters = sort keys %damage;
my %paths;

for my $filter (@filters)
{
	sql($node, "SELECT bf.reserve('$filter', 1e-4, 50000);" . add_keys($filter, 1, 1000));
	$paths{$filter} = $node->data_dir . '/' . sql($node, "SELECT pg_relation_filepath('$filter')");
}
sql($node, "SELECT bf.create('miscounted', 100, transactional => false);" . add_keys('miscounted', 1, 10));

my $miscounted = $node->data_dir . '/' . sql($node, "SELECT pg_relation_filepath('miscounted')");

$node->stop;
$damage{$_}->($paths{$_}) for @filters;
overwrite($miscounted, 64, pack 'Q<', (1 << 60) - 1);

# It is the extension that must notice, as on a server without page checksums.
$node->append_conf('postgresql.conf', 'ignore_checksum_failure = on');
$node->start;

# A few more keys would take this count out of range, and then the copy would fail every pg_dump.
fails_like(
	$node,
	'CREATE TABLE forged USING bloomfilter AS TABLE miscounted',
	qr/more keys than a filter can hold/,
	'rows with an impossible count are refused');
sql($node, "SELECT bf.drop(name) FROM bf.filters WHERE name IN ('miscounted', 'forged')");

for my $filter (@filters)
{
	fails_like($node, $_, qr/XX001|55000/, "$filter: an error, never false")
	  for count_found($filter, 1, 1000), add_keys($filter, 1, 1000);
}
is(sql($node, 'SELECT count(*) FROM bf.filters'), scalar @filters, 'they are still listed');
is(sql($node, 'SELECT bool_and(bf.drop(name)) FROM bf.filters'), 't', 'and can be dropped');

done_testing();
