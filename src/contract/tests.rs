//! Tests of the contract loaders.
