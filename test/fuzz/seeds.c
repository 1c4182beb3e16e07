/* Writes small valid filters of every kind into the fuzzers' corpora, below the current directory.
 */
#include <stdio.h>
#include <sys/stat.h>

#include "../unit/foreign_filters.h"
#include "../unit/stand_in_digest.h"
#include "../unit/static_filters.h"
#include "core/kinds/native.h"
#include "named/table/row_format.h"

static void
write_seed(const char *target, const char *prefix, BfBytes bytes)
{
	static int seeds;
	char path[64];

	mkdir(target, 0777);
	snprintf(path, sizeof(path), "%s/seed-%d", target, ++seeds);

	FILE *stream = fopen(path, "wb");

	if (stream == NULL)
	{
		perror(path);
		exit(1);
	}
	fputs(prefix, stream);
	fwrite(bytes.data, 1, bytes.size, stream);
	fclose(stream);
	free((void *) bytes.data);
}

/* The header row of a named filter with these layers, before its trailer. */
static void
write_header_row(const BfFilter *filter, BfTraits traits)
{
	BfLayer layers[BF_MAX_LAYERS];
	BfHeader header = {BF_STATUS_READY, .traits = traits, .ttl = bf_ttl_of(&traits),
					   .filter = *filter};
	size_t size = bf_header_length(&header);
	uint8_t *stored = malloc(size);

	header.filter.layers = layers;
	for (int i = 0; i < filter->layer_count; i++)
	{
		layers[i] = filter->layers[i];
		layers[i].count = 0;
	}
	header.fingerprint = bf_fingerprint(&header);
	bf_header_encode(&header, stored);

	/* A header says in its traits that it holds an intersection, so a value's flag for that is
	 * wrong. */
	uint8_t *flagged = memcpy(malloc(size), stored, size);
	uint8_t *value_header = memchr(flagged + BF_STATE_SIZE, 'B', size - BF_STATE_SIZE);

	value_header[4] |= 8;
	write_seed("rows", "", (BfBytes){stored, size});
	write_seed("rows", "", (BfBytes){flagged, size});
}

/* Writes the filter empty, with a few text keys, and past its capacity with char(n) keys. */
static void
write_stages(BfFilter *filter)
{
	BfError error;

	own_arrays(filter);
	for (uint8_t keys = 0; keys <= 20; keys++)
	{
		if (keys == 0 || keys == 3 || keys == 20)
		{
			BfBytes value = serialize(filter);

			write_seed("value", "", (BfBytes){value.data, value.size - BF_CHECKSUM_SIZE});
			if (filter->kind->foreign)
				write_seed(filter->kind->name, "0", export_filter(filter));
			else
			{
				write_header_row(filter, (BfTraits){0});
				write_header_row(
					filter, (BfTraits){true, BF_FAMILY_TEXT, .ttl_days = filter->expansion != 0});
			}
		}
		filter->family = keys < 3 ? BF_FAMILY_TEXT : BF_FAMILY_CHAR;
		add_key(filter, (BfBytes){&keys, 1}, &error);
	}
	free_filter(filter);
}

static void
write_native(bool (*init)(BfFilter *, const BfRequest *, BfError *), double error_rate)
{
	BfRequest request = {5, error_rate, 2, BF_MAX_VALUE_SIZE};
	BfFilter filter = new_filter(BF_FAMILY_NONE);
	BfError error;

	if (!init(&filter, &request, &error))
		abort();
	write_stages(&filter);
}

/* Lists without a directory and with one, and the array that they turn into. */
static void
write_compact(bool (*init)(BfFilter *, const BfRequest *, BfError *))
{
	BfRequest request = {300, 0.001, 2, BF_MAX_VALUE_SIZE};
	BfFilter filter = new_filter(BF_FAMILY_NONE);
	BfError error;

	if (!init(&filter, &request, &error))
		abort();
	own_arrays(&filter);
	filter.family = BF_FAMILY_TEXT;
	for (uint8_t keys = 0; keys <= 128; keys++)
	{
		if ((keys & (keys - 1)) == 0)
		{
			BfBytes value = serialize_as(&filter, true);

			write_seed("value", "", (BfBytes){value.data, value.size - BF_CHECKSUM_SIZE});
		}
		add_key(&filter, (BfBytes){&keys, 1}, &error);
	}
	free_filter(&filter);
}

/* The larger filter has three buckets, of both widths. */
static void
write_static(double error_rate)
{
	static BfHash hashes[2100];
	static const size_t counts[] = {1, 100, 2100};

	for (size_t i = 0; i < sizeof(counts) / sizeof(counts[0]); i++)
	{
		for (uint64_t key = 0; key < counts[i]; key++)
			hashes[key] = (BfHash){bf_avalanche(key), bf_avalanche(~key)};

		BfFilter filter = static_filter_of(hashes, counts[i], error_rate);
		BfBytes value = serialize(&filter);

		write_seed("value", "", (BfBytes){value.data, value.size - BF_CHECKSUM_SIZE});
		free_filter(&filter);
	}

	size_t size = 80 * sizeof(BfHash);

	write_seed("static", "00", (BfBytes){memcpy(malloc(size), hashes, size), size});
}

static void
write_foreign(const BfFormat *format, double error_rate, int32_t expansion)
{
	BfForeignRequest request = {5, error_rate, true, expansion, false};
	BfFilter filter = new_filter(BF_FAMILY_TEXT);
	BfError error;

	if (!bf_format_create(format, &request, &filter, &error))
		abort();
	write_stages(&filter);
}

int
main(void)
{
	static const double error_rates[] = {0.2, 0.001, 1e-12};

	bf_digester = &stand_in_digester;
	write_compact(bf_fixed_init);
	write_compact(bf_scalable_init);
	write_compact(bf_counting_init);
	for (size_t i = 0; i < sizeof(error_rates) / sizeof(error_rates[0]); i++)
	{
		write_native(bf_fixed_init, error_rates[i]);
		write_native(bf_scalable_init, error_rates[i]);
		write_native(bf_counting_init, error_rates[i]);
		write_static(error_rates[i]);
		for (const BfFormat *const *format = bf_formats; *format != NULL; format++)
		{
			write_foreign(*format, error_rates[i], 0);
			if ((*format)->can_grow)
				write_foreign(*format, error_rates[i], 2);
		}
	}
	return 0;
}
