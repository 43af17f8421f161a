"""What any numerical program needs of its machine: the compile cache, SIMD, workers, locks and safe writes."""
