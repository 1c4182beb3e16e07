# Real drivers, as an ordinary role. The checks themselves are beside this file.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

# JDBC cannot use a Unix socket, so one role may also come in over loopback, by password.
my $node = start_node('drivers', "listen_addresses = '127.0.0.1'");
my $password = sql($node, 'SELECT gen_random_uuid()');

sql($node, "CREATE ROLE app LOGIN PASSWORD '$password'; CREATE SCHEMA app AUTHORIZATION app");
unlink $node->data_dir . '/pg_hba.conf';
$node->append_conf('pg_hba.conf', "local all all trust\nhost all app 127.0.0.1/32 scram-sha-256");
$node->restart;

local $ENV{PGUSER} = 'app';

# Debian's packages are for Debian's Python, which need not be the first on the path.
$node->command_ok([ '/usr/bin/python3', "test/drivers/check_$_.py" ], $_) for qw(psycopg asyncpg);
$node->command_ok([qw(node test/drivers/check_pg.js)], 'node-postgres');

my $oid = sql($node, "SELECT 'bloomfilter'::regtype::oid");
my $url = sprintf 'jdbc:postgresql://127.0.0.1:%d/postgres?user=app&password=%s'
  . '&prepareThreshold=-1&binaryTransferEnable=%d', $node->port, $password, $oid;

command_ok([ qw(java -cp /usr/share/java/postgresql.jar test/drivers/CheckJdbc.java), $url ],
	'JDBC');

done_testing();
