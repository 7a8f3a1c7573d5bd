package dev.slotrun.http;

import java.util.function.Predicate;

/** A caller who has one user's key, and not the operator's token. */
public record Bearer(String keyId, String user, Predicate<String> reachesRelay) {}
