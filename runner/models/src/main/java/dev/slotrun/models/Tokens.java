package dev.slotrun.models;

/**
 * What a provider counted for one call. The names are stored.
 *
 * @param input all of the prompt, cached or not
 * @param cachedInput the part of the input that was read from the provider's cache
 * @param output reasoning included
 */
public record Tokens(long input, long cachedInput, long output) {
    public static final Tokens NONE = new Tokens(0, 0, 0);

    public Tokens plus(Tokens other) {
        return new Tokens(input + other.input, cachedInput + other.cachedInput, output + other.output);
    }
}
