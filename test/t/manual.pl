# Runs every SQL example of the manual: each page in order, in one session on a fresh database.
# A comment such as "-- true" after a query is its answer, and is checked. So is every link.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use DocExamples qw(pages examples_of);
use File::Basename;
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
		$script .= $example->{sql};
	}
	return $script =~ s/;  +-- ([^\s:]+)(?::.*)?$/; \\echo shown: $1/gmr;
}

sub has_heading
{
	my ($page, $anchor) = @_;

	return grep { $anchor eq lc s/[^\w -]//gr =~ tr/ /-/r } slurp_file($page) =~ /^#+ (.*)/mg;
}

sub broken_links
{
	my ($page) = @_;

	return grep {
		my ($path, $anchor) = split /#/;
		my $target = $path eq '' ? $page : dirname($page) . "/$path";

		!-e $target || (defined $anchor && !has_heading($target, $anchor));
	} grep { !/^https:/ } slurp_file($page) =~ s/^```.*?^```//msgr =~ s/`.*?`//gr =~ /\]\((.*?)\)/g;
}

my $node = start_node('docs');
my $databases = 0;
my $answers = 0;

for my $page (pages)
{
	my @examples = examples_of($page);
	my @here = grep { !$_->{tested_in} } @examples;

	ok(-f $_->{tested_in}, "$page:$_->{line} is left to $_->{tested_in}, which exists")
	  for grep { $_->{tested_in} } @examples;
	is_deeply([ broken_links($page) ], [], "$page: its links lead somewhere");
	next unless @here;

	my $database = 'page' . ++$databases;

	create_database($node, $database);

	my ($status, $output, $errors) = $node->psql($database, script_of(@here));

	is($status, 0, "$page: " . @here . ' examples run') or diag($errors =~ s/psql:<stdin>/$page/gr);
	while ($output =~ /^(.*)\nshown: (.*)$/mg)
	{
		my ($given, $shown) = ($1, $2);

		is($given, { true => 't', false => 'f' }->{$shown} // $shown, "$page: answer " . ++$answers . " is $shown");
	}
}
cmp_ok($answers, '>', 30, 'the manual has examples with answers');

done_testing();
