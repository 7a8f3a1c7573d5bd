package dev.slotrun.graalpy.internal;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.graalvm.polyglot.Context;

/** Compiles the modules that most steps import into a folder, so that a short-lived process need not parse them. */
public final class SavedBytecode {
    /** Names that folder. */
    static final String PROPERTY = "slotrun.graalpy.bytecode";

    private static final String IMPORTS =
            "import _slotrun_step, csv, dataclasses, decimal, json, pathlib, random, shutil, traceback, typing";

    private SavedBytecode() {}

    /** The one argument is the folder, which must not exist yet. */
    public static void main(String[] arguments) throws IOException {
        try (Interpreters interpreters = new Interpreters()) {
            Interpreters.Shared shared = interpreters.shared();
            Library library = shared.library();
            Events unheard = new Events();
            try (Context context = Interpreter.newContext(shared, new Guard(library, unheard), unheard)) {
                context.eval("python", "import sys; sys.dont_write_bytecode = False\n" + IMPORTS);
            }
            copy(Memory.at(library.root().getFileSystem(), Library.BYTECODE), Path.of(arguments[0]));
        }
    }

    private static void copy(Path from, Path to) throws IOException {
        List<Path> entries;
        try (Stream<Path> tree = Files.walk(from)) {
            entries = tree.toList();
        }
        for (Path entry : entries) {
            Files.copy(entry, to.resolve(from.relativize(entry).toString()));
        }
    }
}
