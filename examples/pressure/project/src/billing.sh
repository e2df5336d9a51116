charge() {   echo $(($1*100));}
