//! Reads kernel signatures from cubins, fatbins and PTX, and checks layouts against them.
