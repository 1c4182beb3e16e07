# The manual's recipe reloads a blacklist while readers keep getting right answers.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use DocExamples 'examples_of';
use Test::More;

my $node = start_node('main');
my @examples = map { $_->{sql} } examples_of('docs/blacklist.md');
my @recipe = grep { /bf\.reload/ } @examples;
my $last_version = 5;

# Each version of the list has one URL of its own.
my ($first_load) = grep { /CREATE VIEW feed/ } @examples;

sql($node, q{CREATE TABLE version AS SELECT 'version 0' AS url; CREATE ROLE reader});
sql($node, $first_load =~ s/CREATE VIEW feed AS/$& TABLE version UNION ALL/r . 'GRANT SELECT ON blacklist TO reader');

# Prints how many listed URLs it missed, and which versions' URLs it found.
my $probe = qq{
	SELECT (SELECT count(*) FROM generate_series(1, 50) AS i
	        WHERE NOT bf.exists('blacklist', 'https://bad.example/' || i)),
	       array_positions(bf.mexists('blacklist',
	           ARRAY(SELECT 'version ' || generate_series(0, $last_version))), true)};
my @readers =
  map { Bloom::Client->start($node, "SET ROLE reader; $_->[0];" . Bloom::Client::repeat($_->[1], 1, 30000)) }
  [ '', $probe ], [ "PREPARE probe AS $probe", 'EXECUTE probe' ],
  [ "SET default_transaction_isolation = 'repeatable read'", $probe ];

$_->wait_for_lines(1) for @readers;
for my $version (1 .. $last_version)
{
	sql($node, "UPDATE version SET url = 'version $version'; @recipe; VACUUM blacklist");
	$_->wait_for_lines($_->lines + 2) for @readers;
}

for my $reader (@readers)
{
	is($reader->stop, '', 'a reader meets no error and no missing filter');

	my @lines = $reader->lines;
	my @changes = map { $lines[$_] } grep { $_ == 0 || $lines[$_] ne $lines[ $_ - 1 ] } 0 .. $#lines;

	is_deeply(\@changes, [ map { "0|{$_}" } 1 .. $last_version + 1 ], 'and sees each version whole, in order');
}

done_testing();
