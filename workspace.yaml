load_from:
  - python_module:
      module_name: drift_watch.examples.shop.definitions
      attribute: defs
      location_name: shop
