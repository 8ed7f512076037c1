// Instances whose template arguments are too long for a Rust name.
template <int Head, int TileRows, int TileCols, int Warps, class Element, class Accumulator> struct KernelTraits {};
template <class Traits, bool Dropout, bool Causal, bool Local, bool Alibi>
__global__ void attention(float* o) { *o = Causal + 2 * Dropout; }
using T = KernelTraits<64, 128, 128, 4, unsigned short, float>;
void run(float* o) {
#ifdef MORE
  attention<T, false, false, true, false><<<1, 1>>>(o);
#endif
  attention<T, false, false, false, false><<<1, 1>>>(o);
  attention<T, false, true, false, false><<<1, 1>>>(o);
}
