# Quantum ESPRESSO's pw.x saves when PREFIX.EXIT appears. It then exits 2 or 255, or 0 in some
# builds. Its input needs restart_mode = 'restart', which is harmless in a first run.
match = pw.x
input = %{-i|-in|-inp|-input|<}
stop-file = %{@prefix|pwscf}.EXIT
checkpoint-file = %{@outdir|$ESPRESSO_TMPDIR|.}/%{@prefix|pwscf}.save/data-file-schema.xml
checkpoint-exit = 0,2,255
finished-file = %{@outdir|$ESPRESSO_TMPDIR|.}/%{@prefix|pwscf}.xml
