package dev.slotrun.base;

import java.text.Normalizer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;

/** Finds the name that someone meant, when they wrote one that is not known. */
public final class NearMiss {
    private static final int LONGEST_NAME = 100;
    private static final int LONGEST_WITH_ONE_SLIP = 7;
    private static final int SHORTEST_ABBREVIATION = 3;
    private static final Pattern ACCENT = Pattern.compile("\\p{M}");
    private static final Pattern BETWEEN_WORDS = Pattern.compile("(?<=\\p{Ll})(?=\\p{Lu})|[^\\p{L}\\p{N}]+");

    private NearMiss() {}

    /** The closest name that differs only by case, accents, separators, a slip or two, word order or abbreviation. */
    public static Optional<String> of(String written, Collection<String> names) {
        if (written.length() > LONGEST_NAME) {
            return Optional.empty();
        }
        List<String> words = words(written);
        return names.stream()
                .filter(name -> slips(words, name) <= (name.length() > LONGEST_WITH_ONE_SLIP ? 2 : 1)
                        || hasTheWords(words, words(name)))
                .min(Comparator.comparingInt((String name) -> slips(words, name))
                        .thenComparing(Comparator.naturalOrder()));
    }

    private static List<String> words(String name) {
        String plain =
                ACCENT.matcher(Normalizer.normalize(name, Normalizer.Form.NFKD)).replaceAll("");
        return List.of(BETWEEN_WORDS
                .matcher(plain)
                .replaceAll(" ")
                .strip()
                .toLowerCase(Locale.ROOT)
                .split(" ", -1));
    }

    private static boolean hasTheWords(List<String> written, List<String> meant) {
        List<String> left = new ArrayList<>(meant);
        for (String word : written) {
            Optional<String> whole = left.stream()
                    .filter(other -> other.equals(word) || abbreviates(word, other) || abbreviates(other, word))
                    .findFirst();
            if (whole.isEmpty()) {
                return false;
            }
            left.remove(whole.get());
        }
        return meant.size() > 1 && left.isEmpty();
    }

    private static boolean abbreviates(String word, String whole) {
        String stem = word.endsWith("s") ? word.substring(0, word.length() - 1) : word;
        return stem.length() >= SHORTEST_ABBREVIATION && whole.startsWith(stem);
    }

    /** How many letters must be added, dropped, changed or swapped with a neighbour. */
    private static int slips(List<String> words, String name) {
        String from = String.join("", words);
        String to = String.join("", words(name));
        int[][] cost = new int[from.length() + 1][to.length() + 1];
        for (int i = 0; i <= from.length(); i++) {
            for (int j = 0; j <= to.length(); j++) {
                if (i == 0 || j == 0) {
                    cost[i][j] = i + j;
                    continue;
                }
                int changed = cost[i - 1][j - 1] + (from.charAt(i - 1) == to.charAt(j - 1) ? 0 : 1);
                cost[i][j] = Math.min(changed, Math.min(cost[i - 1][j], cost[i][j - 1]) + 1);
                if (i > 1
                        && j > 1
                        && from.charAt(i - 1) == to.charAt(j - 2)
                        && from.charAt(i - 2) == to.charAt(j - 1)) {
                    cost[i][j] = Math.min(cost[i][j], cost[i - 2][j - 2] + 1);
                }
            }
        }
        return cost[from.length()][to.length()];
    }
}
