/*
 * Reads SQL values as the bytes that a Parquet column stores, which are what its filter hashed.
 *
 * A key is read in two steps. It first becomes a key of the matching SQL family, so that a Parquet
 * column takes the same types and the same text as a native filter does. Those bytes, which
 * docs/dev/format.md specifies, are then rewritten as Parquet stores the value.
 *
 * A function here returns false for a value that the column cannot hold, such as 1.005 in a decimal
 * of scale 2. A probe then answers false, and an add is an error.
 */
#include "postgres.h"

#include <math.h>

#include "common/int.h"
#include "datatype/timestamp.h"
#include "formats/parquet_type.h"
#include "keys/convert.h"
#include "keys/key_bytes.h"
#include "utils/builtins.h"
#include "utils/date.h"

/* Parquet counts time from 1970, and PostgreSQL from 2000. */
#define EPOCH_DAYS (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)
#define EPOCH_MICROS (EPOCH_DAYS * USECS_PER_DAY)

#define MICRO_DIGITS 6
#define NANO_DIGITS 9

#define HALF_FRACTION_BITS 10
#define HALF_MIN_EXPONENT (-14)
#define HALF_INFINITY 0x7c00
#define HALF_NAN 0x7e00
#define HALF_SIGN 0x8000

static BfReadKey
find_first_step(const BfKeyReader *reader, BfFamily sql_family)
{
	return sql_family == reader->own_family ? reader->read_own
											: bf_find_conversion(reader, sql_family);
}

/*
 * The first step. It is the only one for a uuid, a real and a double precision, whose keys are
 * Parquet's bytes already.
 */
static bool
read_sql_key(BfKeyReader *reader, Datum value, BfBytes *key)
{
	BfKeyReader sql_reader = *reader;

	sql_reader.family = bf_parquet_sql_family(reader->family);
	find_first_step(reader, sql_reader.family)(&sql_reader, value, key);
	if (key->data == sql_reader.scratch)
		key->data = memcpy(reader->scratch, sql_reader.scratch, key->size);
	return true;
}

/* Rounds to the nearest 16-bit float, as a double precision key is rounded for a real column. */
static bool
read_float16(BfKeyReader *reader, Datum value, BfBytes *key)
{
	read_sql_key(reader, value, key);

	double number = bf_double_from_bits(bf_load64(key->data));
	int bits = isnan(number) ? HALF_NAN : isinf(number) ? HALF_INFINITY : 0;

	if (isfinite(number) && number != 0)
	{
		int exponent = Max(ilogb(number), HALF_MIN_EXPONENT);

		/* The leading 1 of a normal number is added too, which steps the exponent's field. */
		bits = ((exponent - HALF_MIN_EXPONENT) << HALF_FRACTION_BITS) +
			   (int) rint(ldexp(fabs(number), HALF_FRACTION_BITS - exponent));
		if (bits >= HALF_INFINITY)
			return false;
	}
	return bf_put_word(reader, number < 0 && bits != 0 ? bits | HALF_SIGN : bits, 2, key);
}

/* Parquet defines no infinite dates or times. DuckDB writes the largest number or its negative. */
static bool
read_date(BfKeyReader *reader, Datum value, BfBytes *key)
{
	read_sql_key(reader, value, key);

	int32 days = (int32) bf_load32(key->data);

	if (DATE_NOT_FINITE(days))
		days = days > 0 ? PG_INT32_MAX : -PG_INT32_MAX;
	else
		days += EPOCH_DAYS;
	return bf_put_word(reader, (uint32) days, sizeof(days), key);
}

/*
 * Only text can name a time between two microseconds, and PostgreSQL would round it. So this cuts
 * the fraction after its sixth digit, and returns the next three digits as a number. It returns -1
 * if the time is finer still.
 */
static int
cut_nanoseconds(char *text)
{
	char *point = strchr(text, '.');
	size_t digits = point != NULL ? strspn(point + 1, "0123456789") : 0;
	int nanos = 0;

	if (digits <= MICRO_DIGITS)
		return 0;
	for (size_t i = MICRO_DIGITS + 1; i <= NANO_DIGITS; i++)
		nanos = nanos * 10 + (i <= digits ? point[i] - '0' : 0);
	if (digits > NANO_DIGITS && strspn(point + NANO_DIGITS + 1, "0") < digits - NANO_DIGITS)
		nanos = -1;
	memmove(point + MICRO_DIGITS + 1, point + digits + 1, strlen(point + digits + 1) + 1);
	return nanos;
}

/* Counts a time in the column's unit, since 1970. Returns false if no such count exists. */
static bool
count_time(Timestamp time, int nanos, int scale, int64 *count)
{
	if (TIMESTAMP_NOT_FINITE(time))
	{
		*count = time > 0 ? PG_INT64_MAX : -PG_INT64_MAX;
		return true;
	}
	if (scale < MICRO_DIGITS)
	{
		*count = time / 1000 + EPOCH_MICROS / 1000;
		return time % 1000 == 0;
	}
	if (pg_add_s64_overflow(time, EPOCH_MICROS, count))
		return false;
	if (scale == MICRO_DIGITS)
		return true;

	/* Before 1970 we count back from the next microsecond, so that the earliest times fit too. */
	int borrow = *count < 0;

	return nanos >= 0 && !pg_mul_s64_overflow(*count + borrow, 1000, count) &&
		   !pg_add_s64_overflow(*count, nanos - 1000 * borrow, count);
}

static bool
read_timestamp(BfKeyReader *reader, Datum value, BfBytes *key)
{
	int scale = bf_parquet_type(reader->family).scale;
	BfKeyReader time_reader = *reader;
	int nanos = 0;
	int64 count;

	if (scale == NANO_DIGITS && bf_is_text_family(reader->own_family))
	{
		BfBytes bytes = bf_text_bytes(reader->type, value);
		char *text = pnstrdup((const char *) bytes.data, bytes.size);

		nanos = cut_nanoseconds(text);
		value = CStringGetTextDatum(text);
		time_reader.type = TEXTOID;
	}
	read_sql_key(&time_reader, value, key);
	return count_time((int64) bf_load64(key->data), nanos, scale, &count) &&
		   bf_put_word(reader, (uint64) count, sizeof(count), key);
}

/* Multiplies a little-endian number by ten and adds a digit. Returns false if it overflows. */
static bool
append_digit(uint8 *number, int size, int digit)
{
	int carry = digit;

	for (int i = 0; i < size; i++)
	{
		carry += number[i] * 10;
		number[i] = (uint8) carry;
		carry >>= 8;
	}
	return carry == 0;
}

/*
 * Writes a number without its sign, times ten to the power of `scale`, into zeroed little-endian
 * bytes. Returns false if that is no integer or does not fit. The text has no trailing zeros after
 * its point, and is a word if the number is NaN or infinite.
 */
static bool
scale_digits(BfBytes text, int scale, uint8 *number, int size)
{
	bool is_fraction = false;

	for (size_t i = 0; i < text.size; i++)
	{
		int digit = text.data[i] - '0';

		if (text.data[i] == '.')
			is_fraction = true;
		else if (digit < 0 || digit > 9 || (is_fraction && --scale < 0) ||
				 !append_digit(number, size, digit))
			return false;
	}
	for (; scale > 0; scale--)
		if (!append_digit(number, size, 0))
			return false;
	return true;
}

/* Turns a little-endian number into its two's complement. */
static void
negate(uint8 *number, int size)
{
	int carry = 1;

	for (int i = 0; i < size; i++)
	{
		carry += (uint8) ~number[i];
		number[i] = (uint8) carry;
		carry >>= 8;
	}
}

/* A number's key is either an integer's 8 bytes, or a prefix, a colon and the number's text. */
static BfBytes
number_text(BfBytes key, char buffer[MAXINT8LEN + 1])
{
	if (key.size == sizeof(int64))
		return (BfBytes){(uint8_t *) buffer, pg_lltoa((int64) bf_load64(key.data), buffer)};

	const uint8_t *text = (const uint8_t *) memchr(key.data, ':', key.size) + 1;

	return (BfBytes){text, key.size - (text - key.data)};
}

/* Reads a decimal, or an unsigned integer, which is a decimal with no scale and no sign bit. */
static bool
read_number(BfKeyReader *reader, Datum value, BfBytes *key)
{
	BfParquetType type = bf_parquet_type(reader->family);
	int size = type.size != 0 ? type.size : BF_MAX_DECIMAL_SIZE;
	uint8 number[BF_MAX_DECIMAL_SIZE] = {0};
	char buffer[MAXINT8LEN + 1];

	read_sql_key(reader, value, key);

	BfBytes text = number_text(*key, buffer);
	bool is_negative = text.data[0] == '-';

	if (!scale_digits((BfBytes){text.data + is_negative, text.size - is_negative}, type.scale,
					  number, size))
		return false;
	if (is_negative)
		negate(number, size);

	/* If the sign bit disagrees with the sign, the number needed that bit for itself. */
	if (is_negative != (type.logical != BF_PARQUET_UNSIGNED && number[size - 1] >= 0x80))
		return false;
	if (type.logical != BF_PARQUET_BYTES_DECIMAL)
		return bf_put_word(reader, bf_load64(number), size, key);

	/* A byte array of varying length drops the leading bytes that only repeat the sign. */
	while (type.size == 0 && size > 1 && number[size - 1] == (number[size - 2] < 0x80 ? 0 : 0xff))
		size--;

	uint8 *big_endian = size <= (int) sizeof(reader->scratch) ? reader->scratch : palloc(size);

	for (int i = 0; i < size; i++)
		big_endian[i] = number[size - 1 - i];
	*key = (BfBytes){big_endian, size};
	return true;
}

BfReadKey
bf_find_parquet_conversion(const BfKeyReader *reader, BfFamily family)
{
	BfFamily sql_family = bf_parquet_sql_family(family);

	/* Only a filter that release 1.1 stored has such a family. */
	if (sql_family == BF_FAMILY_NONE)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("the filter of this Parquet column cannot be probed or added to"),
			errdetail("Its key type is %s.", bf_family_name(family)),
			errhint(
				"Import the file again with bf_import_parquet. The new filter finds every key."));
	if (find_first_step(reader, sql_family) == NULL)
		return NULL;
	if (sql_family == BF_FAMILY_NUMBER)
		return read_number;
	if (sql_family == BF_FAMILY_DATE)
		return read_date;
	if (sql_family == BF_FAMILY_TIMESTAMP || sql_family == BF_FAMILY_TIMESTAMPTZ)
		return read_timestamp;
	return bf_parquet_type(family).size == 2 ? read_float16 : read_sql_key;
}
