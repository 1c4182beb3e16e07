/*
 * Works out the error rate of the native layout, and from it the size of a layer.
 *
 * Let k be the number of hashes, and call the number of runs that cover a bit its load. A key's run
 * covers 2k words and sets any one bit in them with chance 1/128, so a bit that N runs cover is set
 * with chance f(N) = 1 - (127/128)^N. An absent key is a false positive with chance E[f(N_1) ...
 * f(N_k)], where the loads N_i on its k bits rise and fall together. That is what the layout pays
 * for its locality, and why the textbook formula would promise too much.
 *
 * With runs starting at each word as a Poisson process, a saddle point gives the expectation.
 * Replace ln f by its tangent at a load S: the product becomes the exponential of a weighted sum of
 * independent counts, which has a closed form. As ln f is concave, that is an upper bound. The last
 * factor takes back the part of its slack that is certain, as if all k loads moved as one. The unit
 * tests compare the result with the exact sum, and with measurements.
 */
#include "core/layout/sizing.h"

#include <math.h>

#include "core/layout/lanes.h"

#define LN2 0.6931471805599453

/*
 * bf_exp() and bf_log() split off a power of two, and sum a short series for what remains. With
 * this many terms, the first one that is left out is below 2^-53.
 */
#define EXP_TERMS 14
#define LOG_TERMS 11

double
bf_exp(double x)
{
	double twos = floor(x / LN2 + 0.5);
	double rest = x - twos * LN2;
	double sum = 1;

	for (int term = EXP_TERMS; term >= 1; term--)
		sum = 1 + sum * (rest / term);
	return ldexp(sum, (int) twos);
}

double
bf_log(double x)
{
	int twos;
	double fraction = frexp(x, &twos);

	if (fraction < 0.7071)
	{
		fraction *= 2;
		twos--;
	}

	/* ln f = 2 atanh((f - 1) / (f + 1)), whose series is short for f near 1. */
	double ratio = (fraction - 1) / (fraction + 1);
	double sum = 0;

	for (int term = LOG_TERMS; term >= 0; term--)
		sum = 1.0 / (2 * term + 1) + sum * (ratio * ratio);
	return 2 * ratio * sum + twos * LN2;
}

/* -ln(127/128) */
#define DECAY 0.007843177461025893
#define MAX_LOAD 4096.0
#define BISECTIONS 40
#define MEMOS_PER_HASH_COUNT 16

/* A density of keys, and the error rate at that density. Each load S gives one such point. */
typedef struct Point
{
	double keys_per_word;
	double log_rate;
} Point;

static Point
point_at(uint32_t hashes, double load)
{
	double unset = bf_exp(-DECAY * load);
	double slope = DECAY * unset / (1 - unset);
	double curvature = DECAY * slope / (1 - unset);
	double tilt_per_bit = bf_exp(slope);
	double tilt = 1;
	double excess = 0;
	double tilted_cover = 0;

	/* A run covers all of the probe's bits from 2 starts, and each lesser number from 4. */
	for (uint32_t covered = 1; covered <= hashes; covered++)
	{
		double starts = covered == hashes ? 2 : 4;

		tilt *= tilt_per_bit;
		excess += starts * (tilt - 1);
		tilted_cover += starts * covered * tilt;
	}

	double density = hashes * load / tilted_cover;
	double log_bound = hashes * (bf_log(1 - unset) - slope * load) + density * excess;

	return (Point){density, log_bound - bf_log(1 + curvature * hashes * load) / 2};
}

/*
 * Finds, by bisection, the point with the highest load that exceeds neither the density nor the
 * rate of `limit`. Both of them rise with the load.
 */
static Point
last_point_within(uint32_t hashes, Point limit)
{
	double low = hashes / 600.0; /* any less would overflow the tilt */
	double high = MAX_LOAD;

	for (int step = 0; step < BISECTIONS; step++)
	{
		double middle = sqrt(low * high);
		Point point = point_at(hashes, middle);

		if (point.keys_per_word <= limit.keys_per_word && point.log_rate <= limit.log_rate)
			low = middle;
		else
			high = middle;
	}
	return point_at(hashes, low);
}

/* The highest density that keeps the rate. An aggregate asks for every group, so it is cached. */
static double
keys_per_word(uint32_t hashes, double error_rate)
{
	static struct Memo
	{
		double error_rate;
		double keys_per_word;
	} memos[BF_MAX_LANES][MEMOS_PER_HASH_COUNT];

	struct Memo *memo =
		&memos[hashes - 1][bf_avalanche(bf_double_to_bits(error_rate)) % MEMOS_PER_HASH_COUNT];

	if (memo->error_rate != error_rate)
		*memo = (struct Memo){
			error_rate,
			last_point_within(hashes, (Point){INFINITY, bf_log(error_rate)}).keys_per_word};
	return memo->keys_per_word;
}

BfSize
bf_lanes_size(double keys, double error_rate)
{
	uint32_t most_hashes = (uint32_t) fmin(ceil(-bf_log(error_rate) / LN2), BF_MAX_LANES);
	double best_words = INFINITY;
	uint32_t best_hashes = 0;

	for (uint32_t hashes = most_hashes; hashes >= 1; hashes--)
	{
		/* The model assumes a Poisson number of keys. One spare word covers the difference. */
		double words = ceil(keys / keys_per_word(hashes, error_rate)) + 1;

		if (words > best_words)
			break;

		/* In a block shorter than two runs, a run could overlap a probe at both ends. */
		best_words = fmax(words, 2.0 * hashes * BF_LANE_SIZE / BF_WORD_SIZE);
		best_hashes = hashes;
	}

	/* All blocks of a layer have one size, so the words are rounded up to a multiple of them. */
	double blocks = ceil(best_words / BF_MAX_BLOCK_WORDS);

	return (BfSize){blocks * ceil(best_words / blocks) * 64, best_hashes};
}

double
bf_lanes_rate(const BfLayer *layer, double keys)
{
	if (keys <= 0)
		return 0;

	Point limit = {keys * 64 / (double) layer->bits, INFINITY};

	return fmin(exp(last_point_within(layer->hashes, limit).log_rate), 1);
}

BfSize
bf_textbook_size(double keys, double error_rate)
{
	double hashes = -bf_log(error_rate) / LN2;

	return (BfSize){ceil(keys * hashes / LN2), (uint32_t) fmax(round(hashes), 1)};
}

double
bf_textbook_rate(double bits, double hashes, double keys)
{
	return pow(-expm1(-hashes * keys / bits), hashes);
}
