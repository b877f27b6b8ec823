"""What every desktop part shares: errors, atomic files, progress and units."""
