"""What only whole rows can show: segments, entities, rules between columns, and nested fields."""
