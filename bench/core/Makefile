# The benchmarks that need no server. Run it from the top directory.

BUILD = build/bench
CORE = $(wildcard src/core/*.c src/core/*/*.c)
# As the extension is built.
CFLAGS = -O2 -Wall -fPIC -ffp-contract=off -fno-tree-slp-vectorize -Isrc

# A directory that holds boost/bloom.hpp, from Boost 1.89 or later.
ifdef BOOST_INCLUDE
PEER = $(BUILD)/boost_peer.o -DWITH_BOOST -lstdc++
endif

.PHONY: speed rates static_speed

speed: $(filter %.o,$(PEER)) | $(BUILD)
	$(CC) $(CFLAGS) -o $(BUILD)/$@ bench/core/$@.c $(CORE) $(PEER) -lm

rates static_speed: | $(BUILD)
	$(CC) $(CFLAGS) -o $(BUILD)/$@ bench/core/$@.c $(CORE) -lm

# Boost chooses its instructions when it is compiled. The core's headers are C, whose assertions
# have another name in C++.
$(BUILD)/boost_peer.o: bench/core/boost_peer.cpp | $(BUILD)
	$(CXX) -O3 -DNDEBUG -mavx2 -mbmi2 -std=c++17 -D_Static_assert=static_assert \
		-Isrc -isystem $(BOOST_INCLUDE) -c -o $@ $<

$(BUILD):
	mkdir -p $@
