package dev.slotrun.models;

import dev.slotrun.Json;
import java.util.Map;

/**
 * A model and how to call it.
 *
 * @param options further fields of each request
 */
public record Model(Provider provider, String id, Map<String, Json> options) {}
