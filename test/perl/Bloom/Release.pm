# Opens the fixtures that earlier releases wrote. The source.sql beside each says what is in it.
package Bloom::Release;

use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Exporter 'import';
use PostgreSQL::Test::Utils;

our @EXPORT = qw(cases_of_1_0_0 changed_named_filters put_pages_in_place restore_release start_node_of_1_1_0);

my $database_of_1_1_0 = 'test/fixtures/release_1_1_0/database';

# The SQL that makes the values of 1.0.0 again. What that release called pybloom is now pybloom3.
sub cases_of_1_0_0
{
	return slurp_file('test/fixtures/release_1_0_0/cases.sql') =~ s/(?<=bf_create_for\(')pybloom(?=')|pybloom(?=, pybloom4)/pybloom3/gr
	  =~ s/SELECT format \|\| ', '/SELECT replace(format, '3', '') || ', '/r;
}

# SQL that lists what differs from the table pinned_named. The copy of a non-scaling filter is now
# written in the compact form, so the digest of its plain form is left out.
sub changed_named_filters
{
	return 'SELECT name, key, observed -> key, value FROM pinned_named, jsonb_each(observe_named(name))'
	  . " WHERE observed -> key IS DISTINCT FROM value AND (key, observed #>> '{info, kind}') <> ('value', 'fixed')";
}

# Restores the dump in a directory of fixtures, and makes the database its own shards. The table "pinned"
# gets what the release observed of each filter.
sub restore_release
{
	my ($node, $database, $fixtures) = @_;
	my $address = sprintf "host '%s', port '%d', dbname '%s'", $node->host, $node->port, $database;

	# A psql from before August 2025 lacks the commands \restrict and \unrestrict.
	sql($node, slurp_file("$fixtures/dump.sql") =~ s/^\\(un)?restrict .*//mgr, $database);
	sql($node, <<"END", $database);
ALTER SERVER s1 OPTIONS ($address);
ALTER SERVER s2 OPTIONS ($address);
\\i $database_of_1_1_0/observe.sql
CREATE TABLE pinned (name text, observed jsonb);
\\copy pinned FROM $fixtures/filters.tsv
END
	return;
}

# Replaces the files of the restored named filters and indexes with those that the release wrote.
sub put_pages_in_place
{
	my ($node, $fixtures) = @_;
	my $directory = PostgreSQL::Test::Utils::tempdir;
	my %paths = map { split /\|/ } split /\n/,
	  sql($node, "SELECT relname, pg_relation_filepath(oid) FROM pg_class WHERE relfilenode >= 16384");
	my %places;

	system_or_bail(qw(tar -xzf), "$fixtures/pages.tar.gz", '-C', $directory);
	for my $file (glob "$directory/pages/*")
	{
		my ($relation, $fork) = $file =~ m{([^/]+?)(_vm|_init|)$};

		$places{$file} = $paths{$relation} . $fork;
	}
	put_files_in_place($node, %places);
	return;
}

# Returns a server that is as if 1.1.0 had just been replaced by this library. It has that release's
# SQL definitions, and the files that it wrote for every named filter, shard and bf_keys index.
#
# The transactions "first" and "second" are still prepared, and hold their locks. The table "added"
# has a row for each range of pending keys, written by the transaction that added those keys.
sub start_node_of_1_1_0
{
	my ($name, @settings) = @_;
	my $node = start_node($name, 'max_prepared_transactions = 2', @settings);

	sql($node, "DROP EXTENSION bloomfilter; CREATE EXTENSION bloomfilter VERSION '1.1.0'");
	restore_release($node, 'postgres', $database_of_1_1_0);
	put_pages_in_place($node, $database_of_1_1_0);
	sql($node, <<'END' . slurp_file("$database_of_1_1_0/transactions.sql"));
TRUNCATE added;
CREATE FUNCTION add_pending(first int, last int, xid int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    actual xid;
BEGIN
    INSERT INTO added VALUES (first, last) RETURNING xmin INTO actual;
    ASSERT actual = xid;
    LOCK queue, deep_queue, nonscaling_queue, expiring_queue IN ROW EXCLUSIVE MODE;
END $$;
END
	return $node;
}

1;
