//! Compiles CUDA sources and generates typed bindings.
