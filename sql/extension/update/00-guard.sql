\echo Use "ALTER EXTENSION bloomfilter UPDATE TO '2.0.0'" to load this file. \quit
