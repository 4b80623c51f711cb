# Kedro's default narrates every node and dataset. Set its level to INFO to see that.
version: 1
disable_existing_loggers: false
handlers:
  console: {class: logging.StreamHandler}
loggers:
  kedro: {level: CRITICAL}
root:
  handlers: [console]
  level: WARNING
