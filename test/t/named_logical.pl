# Logical replication carries no adds, so both ends must say so.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $publisher = start_node('publisher', wal_level('logical'));
my $subscriber = start_node('subscriber');
my $connection = $publisher->connstr . ' dbname=postgres';

sql($_, q{SELECT bf.reserve(name, 1e-6, 100) FROM unnest('{copied,uncopied,private}'::text[]) name; CREATE TABLE plain (id int)})
  for $publisher, $subscriber;
sql($_, "SELECT bf.add('uncopied', 1)") for $publisher, $subscriber;
sql(
	$publisher, q{
	SELECT bf.add('copied', 1);
	CREATE PUBLICATION copied FOR TABLE copied;
	CREATE PUBLICATION uncopied FOR TABLE uncopied, plain});

sub warnings_of
{
	my ($statements, $database) = @_;
	my (undef, undef, $messages) = $publisher->psql($database // 'postgres', $statements);

	return scalar(() = $messages =~ /WARNING: .*logical replication/g);
}

is(warnings_of("SELECT bf.add('copied', 2); SELECT bf.add('copied', 3)"), 1, 'adds to a published filter warn once');
is(warnings_of("SELECT bf.load('copied', 'SELECT 4')"), 1, 'so does a load');
is(warnings_of("SELECT bf.add('private', 1), bf.exists('copied', 1)"), 0, 'other calls do not');

sql($subscriber, "CREATE SUBSCRIPTION uncopied CONNECTION '$connection' PUBLICATION uncopied WITH (copy_data = false)");
sql($publisher, 'BEGIN;' . add_keys('uncopied', 2, 500) . 'INSERT INTO plain VALUES (1); COMMIT');
wait_until('the row arrives', sub { sql($subscriber, 'TABLE plain') eq '1' });

fails_like($subscriber, "SELECT bf.exists('uncopied', 2)", qr/subscri/, 'a subscribed filter is an error, never false');

# The subscriber has no table for this filter, so any record about it would stop the subscription.
create_database($_, 'everything') for $publisher, $subscriber;
sql($_, 'CREATE TABLE plain (id int)', 'everything') for $publisher, $subscriber;
sql($publisher, 'CREATE PUBLICATION everything FOR ALL TABLES', 'everything');
sql($subscriber, "CREATE SUBSCRIPTION everything CONNECTION '${\ $publisher->connstr } dbname=everything' PUBLICATION everything WITH (copy_data = false)", 'everything');
is(warnings_of("SELECT $_", 'everything'), 1, "creating a published filter warns: $_")
  for "bf.add('added', 1)", "bf.reserve('reserved', 0.01, 10), bf.add('reserved', 1)",
  "bf.load('loaded', 'SELECT 1')", "bf.merge('merged', bf_create(10) || 1)";
is(warnings_of("SELECT bf.reserve('unlogged', 0.01, 10, unlogged => true)", 'everything'), 0, 'an unlogged one is not published');
sql($publisher, "SELECT bf.clear('added'), bf.add('added', 2), bf.drop('loaded'); INSERT INTO plain VALUES (1)", 'everything');
wait_until('the row arrives or the subscription fails',
	sub { sql($subscriber, 'TABLE plain', 'everything') eq '1' || slurp_file($subscriber->logfile) =~ /target relation/ });
is(sql($subscriber, 'TABLE plain', 'everything'), 1, 'other tables keep replicating after bf.clear');

my $log_size = -s $subscriber->logfile;
my $news = sub { slurp_file($subscriber->logfile, $log_size) };

sql($subscriber, "CREATE SUBSCRIPTION copied CONNECTION '$connection' PUBLICATION copied");
wait_until('the copy fails', sub { $news->() =~ /ERROR/ });
like($news->(), qr/ERROR: .*"copied" does not support logical replication/, 'a subscriber refuses the rows');

done_testing();
