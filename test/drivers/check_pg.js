// node-postgres against the server that the PG* variables name. Any exception fails the test.
"use strict";

const assert = require("node:assert/strict");
const { Client } = require("pg");

const client = new Client();

async function one(text, ...values) {
  return (await client.query({ text, values, rowMode: "array" })).rows[0][0];
}

// A filter arrives as hex, like a bytea. A Buffer is sent in binary, so it needs nothing more.
async function fetchFiltersAsBuffers() {
  const parseBytea = client.getTypeParser(await one("SELECT 'bytea'::regtype::oid"));
  client.setTypeParser(await one("SELECT 'bloomfilter'::regtype::oid"), parseBytea);
}

// node-postgres sends every parameter without a type, so each key and array is cast.
async function checkKeys(type, present, absent) {
  const name = `node:${type}`;
  const [first, ...rest] = present;

  const empty = await one("SELECT bf_create(100, 1e-9)");
  const single = await one(`SELECT bf_add($1, $2::${type})`, empty, first);
  const full = await one(`SELECT bf_add_all($1, $2::${type}[])`, single, rest);
  assert.deepEqual(full, await one("SELECT $1::bloomfilter::bytea", full));

  for (const key of present) {
    assert.equal(await one(`SELECT bf_contains($1, $2::${type})`, full, key), true);
  }
  assert.equal(await one(`SELECT $1::bloomfilter @> $2::${type}`, full, absent), false);
  const each = `SELECT bf_contains_each($1, $2::${type}[])`;
  assert.deepEqual(await one(each, full, [absent, null, first]), [false, null, true]);
  const union = "SELECT bf_union_agg(f) FROM unnest($1::bloomfilter[]) AS f";
  assert.deepEqual(await one(union, [single, full]), full);

  assert.equal(await one(`SELECT bf.add($1, $2::${type})`, name, first), true);
  const added = await one(`SELECT bf.madd($1, $2::${type}[])`, name, present);
  assert.deepEqual(added, [false, ...rest.map(() => true)]);
  const found = await one(`SELECT bf.mexists($1, $2::${type}[])`, name, [first, absent]);
  assert.deepEqual(found, [true, false]);
}

// What happens without the casts that docs/python.md asks for.
async function checkUntypedParameters() {
  const added = `SELECT bf_contains_each(bf_add(bf_create(9), $1), ARRAY['a', 'b', '{"a","b"}'])`;
  assert.deepEqual(await one(added, ["a", "b"]), [false, false, true]);
  await assert.rejects(one(added.replace("$1", "$1::text[]"), ["a", "b"]), { hint: /bf_add_all/ });

  const family = "SELECT (bf_info(bf_add(bf_create(9), $1))).key_type";
  assert.equal(await one(family, Buffer.from("ab")), "text");
  await assert.rejects(one(family, Buffer.from([0xff])), /invalid byte sequence/);
}

async function checkDamagedValue() {
  const value = await one("SELECT bf_create(100) || 'a'");
  await assert.rejects(one("SELECT bf_contains($1, 'a')", value.subarray(0, -1)), { code: "22P03" });
}

async function main() {
  await client.connect();
  await fetchFiltersAsBuffers();
  await checkKeys("text", ["https://é.example/", "", "NULL", `it's \\ {a,"b"}`], "other");
  const bytes = ["00ff5c", "", "275c78", "80"].map((hex) => Buffer.from(hex, "hex"));
  await checkKeys("bytea", bytes, Buffer.from([0]));
  await checkKeys("int8", [1, -70000, 2n ** 60n + 1n], 2n ** 60n);
  await checkUntypedParameters();
  await checkDamagedValue();
  await client.end();
}

main();
