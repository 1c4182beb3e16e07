# Named filters through PgBouncer in transaction mode, where clients share and swap backends.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('pooled');
my $directory = PostgreSQL::Test::Utils::tempdir_short;
my $user = sql($node, 'SELECT current_user');
my $pooled = "host=$directory port=6432 dbname=postgres";

append_to_file("$directory/users", qq{"$user" ""\n});
append_to_file("$directory/pgbouncer.ini", <<"END");
[databases]
postgres = host=@{[ $node->host ]} port=@{[ $node->port ]}

[pgbouncer]
listen_port = 6432
unix_socket_dir = $directory
auth_type = trust
auth_file = $directory/users
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
END

local $ENV{PATH} = "$ENV{PATH}:/usr/sbin";
my $pooler = IPC::Run::start([ 'pgbouncer', '--quiet', "$directory/pgbouncer.ini" ]);
END { local $? = 0; $pooler->kill_kill if $pooler }
wait_until('PgBouncer listens', sub { -S "$directory/.s.PGSQL.6432" });

sub through_pooler
{
	my ($statements) = @_;

	return $node->safe_psql('postgres', $statements, connstr => $pooled);
}

through_pooler(
	"SELECT bf.reserve('seen', 1e-9, 100); CREATE TABLE answers (key int, new bool, backend int)");

# Six clients each add keys 1 to 200, one a transaction.
append_to_file("$directory/crawl.sql", <<'END');
\set key :key + 1
INSERT INTO answers VALUES (:key, bf.add('seen', :key), pg_backend_pid());
END
command_ok([ qw(pgbench -n -c 6 -t 200 -D key=0 -f), "$directory/crawl.sql", $pooled ],
	'six clients add through the pool');
is(sql($node, 'SELECT count(*), count(DISTINCT backend) FROM answers'),
	'1200|2', 'they shared two backends');
is(sql($node, 'SELECT count(*), count(DISTINCT key) FROM answers WHERE new'),
	'200|200', 'each key was new to exactly one of them');
holds_keys($node, 'seen', 200, 'a direct connection finds the keys');

# Consecutive statements go to different backends, each of which has used the old filter.
through_pooler("SELECT bf.drop('seen'); SELECT bf.reserve('seen', 1e-6, 5000);");
is(through_pooler(count_found('seen', 1, 200) x 2), "0\n0", 'neither remembers a dropped filter');
is( through_pooler("SELECT bf.add('seen', 'a'); SELECT bf.exists('seen', 'a');" x 2),
	"t\nt\nf\nt", 'both use its successor');

done_testing();
