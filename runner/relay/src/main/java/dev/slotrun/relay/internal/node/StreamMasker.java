package dev.slotrun.relay.internal.node;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayOutputStream;
import java.util.BitSet;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Masks one stream, both as it is and as it looks once a page or a terminal has taken the colour codes out. It holds
 * back only an end that may yet turn out to start a secret. Each char stands for one byte. Not thread-safe.
 */
final class StreamMasker {
    private static final byte[] MASK = {'*', '*', '*'};
    private static final int MOST_HELD = 1 << 18;

    /** Escape sequences, and control characters other than a tab and a line feed. The group is one that is cut off. */
    private static final Pattern INVISIBLE = Pattern.compile("(\\e(?:\\[[ -?]*+|[ -/]*+)\\z|\\xC2\\z)"
            + "|\\e\\[[ -?]*+[@-~]|\\e[ -/]++[0-~]|[\\x00-\\x08\\x0B-\\x1F\\x7F]|\\xC2[\\x80-\\x9F]");

    private final List<String> secrets;
    private final List<String> visibleSecrets;
    private final BrokenSecrets broken;
    private String held = "";
    private BitSet hidden = new BitSet();
    private boolean insideMask;

    /** {@code breakable} are those whose rest is masked too, once their start has shown. */
    StreamMasker(List<String> secrets, List<String> breakable) {
        this.secrets = secrets;
        broken = new BrokenSecrets(breakable);
        visibleSecrets = secrets.stream()
                .map(secret -> INVISIBLE.matcher(secret).replaceAll(""))
                .filter(secret -> !secret.isEmpty())
                .toList();
    }

    byte[] next(byte[] chunk) {
        return secrets.isEmpty() ? chunk : process(chunk, false);
    }

    byte[] finish() {
        return process(new byte[0], true);
    }

    private byte[] process(byte[] chunk, boolean last) {
        String text = held + new String(chunk, ISO_8859_1);
        int settled = hideWhatShows(
                text, Math.min(hide(text, secrets, at -> at), hide(text, broken.restsAfter(text), at -> at)));
        if (text.length() - settled > MOST_HELD) {
            // The start of a secret, and then colour codes without end.
            hidden.set(settled, text.length());
        }
        settled = last || text.length() - settled > MOST_HELD ? text.length() : settled;
        byte[] bytes = text.getBytes(ISO_8859_1);
        var shown = new ByteArrayOutputStream(settled);
        for (int at = 0; at < settled; ) {
            boolean masked = hidden.get(at);
            int change = masked ? hidden.nextClearBit(at) : hidden.nextSetBit(at);
            int end = change < 0 ? settled : Math.min(change, settled);
            if (!masked) {
                shown.write(bytes, at, end - at);
            } else if (!insideMask) {
                shown.writeBytes(MASK);
            }
            insideMask = masked;
            at = end;
        }
        held = text.substring(settled);
        hidden = hidden.get(settled, text.length());
        return shown.toByteArray();
    }

    /** Returns how much of the text is settled: at most {@code settled}, and never a part of a sequence. */
    private int hideWhatShows(String text, int settled) {
        StringBuilder visible = new StringBuilder(text.length());
        int[] origins = new int[text.length() + 1];
        BitSet insideSequence = new BitSet();
        Matcher invisible = INVISIBLE.matcher(text);
        int end = text.length();
        for (int at = 0; at < end; ) {
            char next = text.charAt(at);
            if ((next < ' ' || next == 0x7F || next == 0xC2)
                    && invisible.region(at, text.length()).lookingAt()) {
                insideSequence.set(at + 1, invisible.end());
                end = invisible.start(1) < 0 ? end : at;
                at = invisible.end();
            } else {
                origins[visible.length()] = at++;
                visible.append(next);
            }
        }
        origins[visible.length()] = end;
        return insideSequence.previousClearBit(
                Math.min(settled, hide(visible.toString(), visibleSecrets, at -> origins[at])));
    }

    /** Marks each whole secret, and returns where one may be starting. {@code origin} gives places in the stream. */
    private int hide(String text, List<String> wanted, IntUnaryOperator origin) {
        int settled = text.length();
        for (String secret : wanted) {
            for (int at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + 1)) {
                hidden.set(origin.applyAsInt(at), origin.applyAsInt(at + secret.length() - 1) + 1);
            }
            for (int at = Math.max(0, text.length() - secret.length() + 1); at < settled; at++) {
                if (text.regionMatches(at, secret, 0, text.length() - at)) {
                    settled = at;
                }
            }
        }
        return origin.applyAsInt(settled);
    }
}
