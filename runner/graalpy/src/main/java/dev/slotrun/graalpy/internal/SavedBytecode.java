package dev.slotrun.graalpy.internal;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.graalpy.internal.files.Guard;
import dev.slotrun.graalpy.internal.files.Library;
import dev.slotrun.graalpy.internal.files.Memory;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.graalvm.polyglot.Context;

/** Compiles the modules that most steps import into a folder, so that a short-lived process need not parse them. */
@TrustedPaths(OWN)
public final class SavedBytecode {

    private static final String IMPORTS =
            "import _slotrun_step, csv, dataclasses, decimal, json, pathlib, random, shutil, traceback, typing";

    private SavedBytecode() {}

    /** The one argument is the folder, which must not exist yet. */
    public static void main(String[] arguments) throws IOException {
        try (Interpreters interpreters = new Interpreters()) {
            Interpreters.Shared shared = interpreters.shared();
            Library library = shared.library();
            Events unheard = new Events();
            try (Context context = Interpreter.newContext(shared, new Guard(library, unheard::stream), unheard)) {
                context.eval("python", "import sys; sys.dont_write_bytecode = False\n" + IMPORTS);
            }
            copy(Memory.at(library.root().getFileSystem(), Library.BYTECODE), Path.of(arguments[0]));
        }
    }

    private static void copy(Path from, Path to) throws IOException {
        for (String file : UntrustedTree.filesIn(from)) {
            Files.createDirectories(to.resolve(file).getParent());
            Files.copy(from.resolve(file), to.resolve(file));
        }
    }
}
