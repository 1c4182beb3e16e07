package Bloom::Shards;

use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Exporter 'import';

our @EXPORT = qw(server_options connect_shards);

sub server_options
{
	my ($shard) = @_;

	return sprintf "host '%s', port '%d', dbname 'postgres'", $shard->host, $shard->port;
}

# Defines the foreign servers s1, s2 and so on in one of the coordinator's databases.
sub connect_shards
{
	my ($coordinator, $database, @shards) = @_;
	my $script = 'CREATE EXTENSION postgres_fdw;';

	for my $number (1 .. @shards)
	{
		my $options = server_options($shards[ $number - 1 ]);

		$script .= qq{
			CREATE SERVER s$number FOREIGN DATA WRAPPER postgres_fdw
			OPTIONS ($options, extensions 'bloomfilter');
			CREATE USER MAPPING FOR CURRENT_USER SERVER s$number;};
	}
	sql($coordinator, $script, $database);
	return;
}

1;
