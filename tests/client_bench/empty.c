// The peer of the client: a preloaded library that does nothing.
int client_empty;
