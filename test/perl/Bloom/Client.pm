# A psql that runs a script beside the test. It writes to files, so it never waits for a reader.
package Bloom::Client;

use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use IPC::Run;
use PostgreSQL::Test::Utils;

my $directory;
my $started = 0;

sub start
{
	my ($class, $node, $script) = @_;

	$directory //= PostgreSQL::Test::Utils::tempdir;

	my $name = 'client' . ++$started;
	my $path = "$directory/$name";
	my @psql = (qw(psql -XAtq -v ON_ERROR_STOP=1 -f), "$path.sql", '-d', $node->connstr('postgres'));

	local $ENV{PGAPPNAME} = $name;
	append_to_file("$path.sql", $script);
	append_to_file("$path.$_", '') for qw(out err);
	return bless {
		name => $name,
		path => $path,
		run => IPC::Run::start(\@psql, '<', '/dev/null', '>', "$path.out", '2>', "$path.err"),
	}, $class;
}

# Starts a client for each script, and lets them all begin at the same moment.
sub start_together
{
	my ($class, $node, @scripts) = @_;
	my $gate = $node->background_psql('postgres');

	$gate->query_safe('SELECT pg_advisory_lock(1)');

	my @clients =
	  map { $class->start($node, "SELECT pg_advisory_lock_shared(1) \\gset\n$_") } @scripts;

	wait_until('all clients wait at the gate',
		sub { $gate->query_safe('SELECT count(*) FROM pg_locks WHERE NOT granted') == @scripts });
	$gate->quit;
	return @clients;
}

# A script that runs the statement once for each number from $first to $last, given to it as %1$s.
sub repeat
{
	my ($statement, $first, $last) = @_;
	my $step = $last >= $first ? 1 : -1;

	return "SELECT format(\$sql\$$statement\$sql\$, i)"
	  . " FROM generate_series($first, $last, $step) AS i \\gexec\n";
}

# SQL for the FROM clause that finds this client's backend.
sub backend
{
	my ($self) = @_;

	return "pg_stat_activity WHERE application_name = '$self->{name}'";
}

# The whole lines that it has printed so far.
sub lines
{
	my ($self) = @_;
	my @lines = slurp_file("$self->{path}.out") =~ /(.*)\n/g;

	return @lines;
}

sub wait_for_lines
{
	my ($self, $count) = @_;

	wait_until(
		"$self->{name} has printed $count lines",
		sub {
			my $errors = slurp_file("$self->{path}.err");

			die "$self->{name} failed: $errors" if $errors =~ /ERROR|FATAL/;
			return $self->lines >= $count;
		});
	return;
}

# Waits for the end, and gives what it wrote to standard error.
sub finish
{
	my ($self) = @_;

	$self->{run}->finish;
	return slurp_file("$self->{path}.err");
}

# Ends an endless client. Gives the errors that it had met before.
sub stop
{
	my ($self) = @_;

	$self->{run}->signal('TERM');
	return $self->finish;
}

1;
