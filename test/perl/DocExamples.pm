# Finds the SQL examples of the manual.
#
# A block that needs other servers or programs is preceded by <!-- tested in PATH -->.
package DocExamples;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(pages examples_of examples_tested_in);

sub pages
{
	return 'README.md', 'CHANGELOG.md', glob 'docs/*.md docs/dev/*.md';
}

# Each example is a hash of line, sql, and tested_in (undefined for most).
sub examples_of
{
	my ($page) = @_;
	my $text = slurp_file($page);
	my $marker = qr/<!-- tested in (?<path>\S+) -->\s*?/;
	my $block = qr/^(?<indent> *)```sql\n(?<sql>.*?)^ *```$/ms;
	my @examples;

	while ($text =~ /$marker?$block/g)
	{
		my ($path, $indent, $sql) = @+{qw(path indent sql)};
		my $line = 1 + (substr($text, 0, $-[3]) =~ tr/\n//);

		push @examples, { line => $line, sql => $sql =~ s/^$indent//gmr, tested_in => $path };
	}
	return @examples;
}

# The SQL of the blocks that are left to one test, in order.
sub examples_tested_in
{
	my ($path) = @_;

	return map { $_->{sql} } grep { ($_->{tested_in} // '') eq $path } map { examples_of($_) } pages;
}

1;
