"""Linear models: process models, polynomial models and subspace identification."""
