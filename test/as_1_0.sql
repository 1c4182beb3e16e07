-- For tests to include. as_1_0(f) stores a filter as release 1.0 did, with its whole array.
-- The filter's key family must have no detail.
CREATE CAST (bytea AS varbit) WITHOUT FUNCTION;
CREATE CAST (varbit AS bloomfilter) WITHOUT FUNCTION;

CREATE FUNCTION little_endian(number bigint, size int) RETURNS bytea IMMUTABLE LANGUAGE sql AS $$
    SELECT string_agg(substr(int8send(number), 8 - i, 1), '' ORDER BY i) FROM generate_series(0, size - 1) i $$;

-- Turns the written bytes into the plain form without its checksum. See docs/dev/format.md.
CREATE FUNCTION plain_body(f bloomfilter) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE
    info bf_filter_info := bf_info(f);
    body bytea := substr(f::bytea, 1, length(f::bytea) - 8);
    scales bool := info.kind = 'scalable';
    cells bytea := substr(body, CASE WHEN scales THEN 45 ELSE 33 END);
    gap_size int := get_byte(body, 28) + 256 * get_byte(body, 29) + 65536 * get_byte(body, 30);
    bits bigint[];
    at int := 0;
    bit bigint := -1;
BEGIN
    IF get_byte(body, 2) = 1 THEN RETURN body; END IF;
    WHILE at < gap_size LOOP
        bit := bit + coalesce(nullif(get_byte(cells, at), 0), 256);
        FOR i IN 0..CASE get_byte(cells, at) WHEN 0 THEN 4 ELSE -1 END LOOP
            at := at + 1;
            bit := bit + (get_byte(cells, at) % 128 << 7 * i);
            EXIT WHEN get_byte(cells, at) < 128;
        END LOOP;
        at := at + 1;
        bits := array_append(bits, bit);
    END LOOP;
    IF gap_size > 0 THEN
        SELECT decode(rpad(string_agg(lpad(to_hex(byte), 2 * step::int, '0'), '' ORDER BY place), 2 * (info.size_bytes::int - 96), '0'), 'hex')
        INTO cells FROM (SELECT b / 8 AS place, b / 8 - lag(b / 8, 1, -1::bigint) OVER (ORDER BY b / 8) AS step,
                                bit_or(1 << (b % 8)::int) AS byte FROM unnest(bits) b GROUP BY 1) bytes;
    END IF;
    RETURN '\x424601'::bytea || substr(body, 4, 3) || little_endian(1, 2) || substr(body, 9, 16)
        || CASE WHEN scales THEN substr(body, 33, 4) ELSE little_endian(0, 4) END || little_endian(0, 4) || little_endian(0, 8)
        || little_endian(info.bits, 8) || substr(body, 9, 8) || CASE WHEN scales THEN substr(body, 37, 8) ELSE little_endian(0, 8) END
        -- Lowering the exponent halves the rate of a scalable filter's layer.
        || set_byte(substr(body, 17, 8), 6, get_byte(body, 22) - 16 * scales::int)
        || little_endian(info.hashes, 8) || little_endian(0, 8) || cells;
END $$;

CREATE FUNCTION as_1_0(f bloomfilter) RETURNS bloomfilter LANGUAGE sql AS $$
    SELECT plain_body(f)::varbit::bloomfilter $$;
