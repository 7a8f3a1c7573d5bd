package dev.slotrun.internal.bases;

import dev.slotrun.spi.Warmth;
import java.util.Collections;
import java.util.Objects;
import java.util.Optional;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * What a script's text says that it imports. A model never sends the same text twice, so such a script is known by this.
 * It only chooses a base: a step still imports whatever that lacks.
 *
 * @param variables those that it sets, as conditions of a {@link Recipe}
 */
record Imports(SortedSet<String> modules, SortedSet<String> variables) {
    private static final int MAX_MODULES = 200;
    private static final Pattern STATEMENT = Pattern.compile(
            "(?m)(?:^|[;:])[ \\t]*+(?:from[ \\t]++([\\w.]++)[ \\t]++import\\b|import[ \\t]++([\\w., \\t]++))");
    private static final Pattern FIRST_WORDS = Pattern.compile("(?:^|,)[ \\t]*+([\\w.]++)");
    /** A module that is imported after one of these may depend on it. {@code finder.py} looks for the same. */
    private static final Pattern CHANGES = Pattern.compile(
            "\\.\\w++\\s*+[-+|]?=(?!=)|patch|setattr|set(?:context|locale|defaulttimeout|Log)|environ|putenv|dotenv|sys\\.(?:path|modules)");
    // A script may set a variable on some runs only, and native code that has read it cannot be loaded again.
    private static final Pattern SETS_VARIABLE = Pattern.compile(
            "environ\\[\\s*[\"'](\\w+)[\"']\\s*]\\s*=[^=]|(?:environ\\.setdefault|putenv)\\(\\s*[\"'](\\w+)");

    /** Nothing if another script's base could make it run differently. */
    static Optional<Imports> of(Warmth warmth) {
        if (!warmth.isSelfContained()) {
            return Optional.empty();
        }
        String text = warmth.scripts().getFirst();
        SortedSet<String> modules = new TreeSet<>();
        int last = 0;
        for (Matcher statement = STATEMENT.matcher(text); statement.find(); ) {
            last = statement.start();
            String named = Objects.requireNonNullElse(statement.group(1), statement.group(2));
            FIRST_WORDS.matcher(named).results().forEach(word -> modules.add(word.group(1)));
        }
        return modules.size() > MAX_MODULES
                        || CHANGES.matcher(text).region(0, last).find()
                ? Optional.empty()
                : Optional.of(new Imports(Collections.unmodifiableSortedSet(modules), variablesSetBy(warmth)));
    }

    static SortedSet<String> variablesSetBy(Warmth warmth) {
        SortedSet<String> conditions = new TreeSet<>();
        warmth.scripts().stream()
                .flatMap(script -> SETS_VARIABLE.matcher(script).results())
                .forEach(found -> conditions.add("env:" + Objects.requireNonNullElse(found.group(1), found.group(2))));
        return conditions;
    }

    /** How many of the modules a base of this recipe holds. 0 if it relies on a variable that the script sets. */
    long heldBy(Recipe recipe) {
        return recipe.varyingList().containsAll(variables)
                ? modules.stream().filter(recipe::names).count()
                : 0;
    }
}
