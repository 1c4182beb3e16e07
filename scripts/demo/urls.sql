-- Fills the blacklist with made-up URLs of 64 bytes.
INSERT INTO blacklist
SELECT 'https://www.example.com/article/' || md5(i::text) FROM generate_series(1, :size) AS i;
