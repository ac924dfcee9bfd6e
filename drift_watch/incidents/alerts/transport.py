"""Where the mail server is named."""

SMTP_VARIABLE = "DRIFT_WATCH_SMTP_URL"
