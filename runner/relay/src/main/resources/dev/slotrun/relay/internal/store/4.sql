-- Where this store lay when a service on each docs folder last started. If that differs, the store was moved or copied.
CREATE TABLE homes (docs TEXT PRIMARY KEY, home TEXT NOT NULL) STRICT;
