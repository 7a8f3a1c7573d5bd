package dev.slotrun.base;

/** Text as editors save it. */
public final class Text {
    private Text() {}

    public static String withoutBom(String text) {
        return text.startsWith("\uFEFF") ? text.substring(1) : text;
    }
}
