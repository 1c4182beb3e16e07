# Runs every SQL example of the manual: each page in order, in one session on a fresh database.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use DocExamples qw(pages examples_of);
use PostgreSQL::Test::Utils;
use Test::More;

# A script in which each example keeps its line numbers, so that errors point into the page.
sub script_of
{
	my (@examples) = @_;
	my $script = '';

	for my $example (@examples)
	{
		$script .= "\n" x ($example->{line} - 1 - ($script =~ tr/\n//));
		# The database has the extension already.
		$script .= $example->{sql} =~ s/^CREATE EXTENSION (?=bloomfilter\b)/$&IF NOT EXISTS /gmr;
	}
	return $script;
}

my $node = start_node('docs');
my $databases = 0;

for my $page (pages)
{
	my @examples = examples_of($page);
	my @here = grep { !$_->{tested_in} } @examples;

	ok(-f $_->{tested_in}, "$page:$_->{line} is left to $_->{tested_in}, which exists")
	  for grep { $_->{tested_in} } @examples;
	next unless @here;

	my $database = 'page' . ++$databases;

	create_database($node, $database);

	my ($status, undef, $errors) = $node->psql($database, script_of(@here));

	is($status, 0, "$page: " . @here . ' examples run') or diag($errors =~ s/psql:<stdin>/$page/gr);
}
ok($databases > 0, 'the manual has examples');

done_testing();
