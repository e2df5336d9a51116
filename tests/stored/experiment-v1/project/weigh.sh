echo 2 kg | tee -a manifest.txt
