//! Tests of the stored catalog.
