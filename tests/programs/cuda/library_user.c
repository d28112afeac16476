/* Runs a program of cases that was compiled as a shared library. */
int library_main(int argc, char **argv);

int main(int argc, char **argv) { return library_main(argc, argv); }
